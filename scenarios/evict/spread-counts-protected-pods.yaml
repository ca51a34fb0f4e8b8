version: 1
description: Pods that may not be evicted still balance a zone.

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: RemovePodsViolatingTopologySpreadConstraint}
            plugins: {balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint]}}

nodes:
  - {name: node-1, labels: {zone: a}}

steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 2
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: server, image: "web:1", resources: {requests: {cpu: "1"}}}]
            topologySpreadConstraints:
              - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
  - expect: {kind: pod, selector: app=web, ready: true, count: 2}
  - addNode: {name: node-2, labels: {zone: b}}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: pet, labels: {app: web}}
      spec: {nodeName: node-2, containers: [{name: main, image: "web:1", resources: {requests: {cpu: "1"}}}]}
  - expect: {kind: pod, selector: app=web, ready: true, count: 3}
  - expect: {kind: event, match: {reason: RemovePodsViolatingTopologySpreadConstraint}, count: 0, for: 5m}
