version: 1
description: A pod that the scheduler puts back on a PreferNoSchedule node is not evicted in every cycle.

nodes:
  - {name: node-1}
  - {name: tiny, cpu: 500m}

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: RemovePodsViolatingNodeTaints, args: {includePreferNoSchedule: true}}
            plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}

steps:
  - apply: manifests/web.yaml
  - expect: {kind: pod, selector: app=web, ready: true, count: 2}
  - taint: {node: node-1, add: "spot:PreferNoSchedule"}
  - expect: {kind: event, match: {reason: RemovePodsViolatingNodeTaints}, count: 2, for: 5m}
  - expect: {kind: pod, selector: app=web, node: node-1, ready: true, count: 2}
