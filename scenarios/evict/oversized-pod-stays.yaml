version: 1
description: A pod that would overload any node is not passed around.

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}
            plugins: {balance: {enabled: [LowNodeUtilization]}}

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
            containers: [{name: server, image: "web:1", resources: {requests: {cpu: "3"}}}]
  - expect: {kind: pod, selector: app=web, ready: true, count: 1}
  - addNode: node-2
  - expect: {kind: event, match: {reason: LowNodeUtilization}, count: 0, for: 5m}
