version: 1
description: A pod waits to follow its preference until the preferred node would take it.

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: RemovePodsViolatingNodeAffinity, args: {nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]}}
            plugins: {deschedule: {enabled: [RemovePodsViolatingNodeAffinity]}}

steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 1
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: server, image: "web:1", resources: {requests: {cpu: "1"}}}]
            affinity:
              nodeAffinity:
                preferredDuringSchedulingIgnoredDuringExecution:
                  - {weight: 1, preference: {matchExpressions: [{key: disk, operator: Exists}]}}
  - expect: {kind: pod, selector: app=web, ready: true, count: 1}
  - addNode: {name: node-2, labels: {disk: ssd}}
  - cordon: node-2
  - expect: {kind: event, match: {reason: RemovePodsViolatingNodeAffinity}, count: 0, for: 3m}
  - uncordon: node-2
  - expect: {kind: pod, selector: app=web, node: node-2, count: 1}
