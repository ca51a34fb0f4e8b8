version: 1
description: A pod moves once the label that it requires has moved.

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: RemovePodsViolatingNodeAffinity, args: {nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}}
            plugins: {deschedule: {enabled: [RemovePodsViolatingNodeAffinity]}}

steps:
  - label: {object: node/node-1, set: {disk: ssd}}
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
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists}]}]
  - expect: {kind: pod, selector: app=web, ready: true, count: 1}
  - addNode: node-2
  - label: {object: node/node-1, remove: [disk]}
  - expect: {kind: event, match: {reason: RemovePodsViolatingNodeAffinity}, count: 0, for: 3m}
  - label: {object: node/node-2, set: {disk: ssd}}
  - expect: {kind: pod, selector: app=web, node: node-2, count: 1}
