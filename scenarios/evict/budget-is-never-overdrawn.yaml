version: 1
description: A budget lets one pod go at a time.

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: RemovePodsViolatingNodeTaints}
            plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}

steps:
  - apply: manifests/web.yaml
  - apply:
      apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: web}
      spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
  - expect: {kind: pod, selector: app=web, ready: true, count: 2}
  - addNode: node-2
  - taint: {node: node-1, add: "retired:NoSchedule"}
  - expect: {kind: pod, selector: app=web, node: node-2, count: 1}
  - expect: {kind: pod, selector: app=web, node: node-1, count: 1, for: 45s}
  - expect: {kind: pod, selector: app=web, node: node-2, count: 2, ready: true}
