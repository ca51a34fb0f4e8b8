version: 1
description: A pod that keeps crashing on one node is replaced on another.

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: RemovePodsHavingTooManyRestarts, args: {podRestartThreshold: 3}}
            plugins: {deschedule: {enabled: [RemovePodsHavingTooManyRestarts]}}

behaviors:
  - {match: {node: node-1}, runs: [{exitAfter: 2s, exitCode: 1}]}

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
  - expect: {kind: pod, selector: app=web, node: node-1, count: 1}
  - addNode: node-2
  - cordon: node-1
  - expect: {kind: pod, selector: app=web, node: node-2, count: 1, ready: true}
  - expect: {kind: event, match: {reason: RemovePodsHavingTooManyRestarts}, count: 1, for: 5m}
