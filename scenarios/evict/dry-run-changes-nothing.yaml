version: 1
description: A dry run leaves the pods of a tainted node where they are.

controllers:
  - evict:
      dryRun: true
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: RemovePodsViolatingNodeTaints}
            plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}

steps:
  - apply: manifests/web.yaml
  - expect: {kind: pod, selector: app=web, ready: true, count: 2}
  - addNode: node-2
  - taint: {node: node-1, add: "retired:NoSchedule"}
  - expect: {kind: pod, selector: app=web, node: node-1, count: 2, ready: true, for: 5m}
  - expect: {kind: event, match: {reason: RemovePodsViolatingNodeTaints}, count: 0}
