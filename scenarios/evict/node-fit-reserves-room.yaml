version: 1
description: With room for one of two pods, one goes and none is left Pending.

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: DefaultEvictor, args: {nodeFit: true}}
              - {name: RemovePodsViolatingNodeTaints}
            plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}

steps:
  - apply: manifests/web.yaml
  - expect: {kind: pod, selector: app=web, ready: true, count: 2}
  - addNode: {name: node-2, cpu: "1"}
  - taint: {node: node-1, add: "retired:NoSchedule"}
  - expect: {kind: pod, selector: app=web, node: node-2, count: 1, ready: true}
  - expect: {kind: pod, selector: app=web, ready: true, count: 2, for: 5m}
  - expect: {kind: event, match: {reason: RemovePodsViolatingNodeTaints}, count: 1}
