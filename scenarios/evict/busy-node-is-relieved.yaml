version: 1
description: A full node sheds pods to an idle one until it is at its target.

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
        replicas: 4
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: server, image: "web:1", resources: {requests: {cpu: "1"}}}]
  - expect: {kind: pod, selector: app=web, ready: true, count: 4}
  - addNode: node-2
  - expect: {kind: pod, selector: app=web, node: node-2, count: 2}
  - expect: {kind: event, match: {reason: LowNodeUtilization}, count: 2, for: 5m}
