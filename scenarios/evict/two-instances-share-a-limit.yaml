version: 1
description: By default, two instances that overlap evict no more in an interval than one does.

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        maxNoOfPodsToEvictTotal: 1
        profiles:
          - pluginConfig:
              - {name: RemovePodsViolatingNodeTaints}
            plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}

faults:
  - {secondInstance: 5m, verb: list, kind: node, nth: 1}
  - {latency: 10s, verb: list, kind: pod, nth: 2}

steps:
  - apply: manifests/web.yaml
  - expect: {kind: pod, selector: app=web, ready: true, count: 2}
  - addNode: node-2
  - wait: {until: 90s}
  - taint: {node: node-1, add: "retired:NoSchedule"}
  - expect: {kind: pod, selector: app=web, node: node-2, count: 1}
  - expect: {kind: pod, selector: app=web, node: node-1, count: 1, for: 45s}
  - expect: {kind: pod, selector: app=web, node: node-2, count: 2}
