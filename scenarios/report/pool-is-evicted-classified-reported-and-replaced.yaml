version: 1
description: Under faults, a pool's pods are evicted from a tainted node, classified, reported and replaced.

controllers:
  - recycle
  - evict:
      interval: 15s
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig: [{name: RemovePodsViolatingNodeTaints}]
            plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}
  - report:
      selector: sandbox.opensandbox.io/pool-name
      keys: {job: sandbox.opensandbox.io/pool-name}

faults:
  - error
  - latency
  - lostAnswer
  - lag
  - dropWatch
  - crash
  - {lostAnswer: true, controller: evict, subresource: eviction, nth: 1}
  - {crash: after, controller: recycle, verb: create, kind: pod, nth: 3, down: 2s}
  - {crash: after, kind: sink, name: "*/failed", nth: 1, down: 5s}

invariants:
  # Both pods exit with 0 when they are evicted.
  - never: {sink: {type: succeeded}}
  - always: {sink: {type: failed}, count: {max: 2}}

steps:
  - apply: ../../crates/podsim-recycle/deploy/crds.yaml
  - apply:
      apiVersion: sandbox.opensandbox.io/v1alpha1
      kind: Pool
      metadata: {name: pool}
      spec:
        capacitySpec: {bufferMin: 2, bufferMax: 2, poolMin: 2, poolMax: 2}
        scaleStrategy: {maxUnavailable: 2}
        template:
          spec:
            containers: [{name: main, image: "shell:1"}]
  - expect: {sink: {job: pool, type: running, node: node-1}, count: 2}
  - addNode: node-2
  - taint: {node: node-1, add: "retired:NoSchedule"}
  - expect: {kind: pod, diagnosis: {cause: EvictedByApi, fault: disruption}, count: {min: 1}}
  - expect:
      sink:
        type: failed
        node: node-1
        failure: {subcategory: externally-deleted, diagnosis: {cause: EvictedByApi, retry: replace}}
        debug: {pod: {conditions: [{reason: EvictionByEvictionAPI}]}}
      count: 2
  - expect: {sink: {job: pool, type: running, node: node-2}, count: 2}
  - expect: {kind: pod, node: node-2, ready: true}
  - expect: {object: pool/pool, match: {status: {available: 2}}}
