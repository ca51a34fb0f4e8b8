version: 1
description: An eviction whose answer is lost still uses up the limit of its cycle.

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
  - {lostAnswer: true, subresource: eviction, kind: pod, nth: 1}

steps:
  - apply: manifests/web.yaml
  - expect: {kind: pod, selector: app=web, ready: true, count: 2}
  - addNode: node-2
  - taint: {node: node-1, add: "retired:NoSchedule"}
  - expect: {kind: pod, selector: app=web, node: node-2, count: 1}
  - expect: {kind: pod, selector: app=web, node: node-1, count: 1, for: 45s}
  - expect: {kind: pod, selector: app=web, node: node-2, count: 2}
