version: 1
description: A move that the scheduler undid is not tried again by the next instance.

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
  - expect: {kind: event, match: {reason: RemovePodsViolatingNodeTaints}, count: 2}
  - restart: evict
  - expect: {kind: event, match: {reason: RemovePodsViolatingNodeTaints}, count: 2, for: 5m}
  - expect: {kind: pod, selector: app=web, node: node-1, ready: true, count: 2}
