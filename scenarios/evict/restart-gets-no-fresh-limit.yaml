version: 1
description: With a journal, a descheduler that crashes after an eviction does not evict again within the window.

controllers:
  - evict:
      journal: 10m
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        maxNoOfPodsToEvictTotal: 1
        profiles:
          - pluginConfig:
              - {name: RemovePodsViolatingNodeTaints}
            plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}

faults:
  - {crash: after, subresource: eviction, kind: pod, nth: 1}

steps:
  - apply: manifests/web.yaml
  - expect: {kind: pod, selector: app=web, ready: true, count: 2}
  - addNode: node-2
  - taint: {node: node-1, add: "retired:NoSchedule"}
  - expect: {kind: pod, selector: app=web, node: node-2, count: 1, for: 9m}
  - expect: {kind: pod, selector: app=web, node: node-2, count: 2}
