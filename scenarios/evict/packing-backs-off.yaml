version: 1
description: A scheduler that spreads puts the pod back on the emptied node, which is then left alone.

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: HighNodeUtilization, args: {thresholds: {cpu: 30}}}
            plugins: {balance: {enabled: [HighNodeUtilization]}}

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
  - expect: {kind: pod, selector: app=web, ready: true, count: 1}
  - addNode: node-2
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: db, labels: {app: db}}
      spec: {nodeName: node-2, containers: [{name: main, image: "db:1", resources: {requests: {cpu: "2"}}}]}
  - expect: {kind: event, match: {reason: HighNodeUtilization}, count: 1, for: 5m}
  - expect: {kind: pod, selector: app=web, node: node-1, count: 1}
