version: 1
description: Half of four replicas move to a zone that joins.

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
        replicas: 4
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: server, image: "web:1", resources: {requests: {cpu: "1"}}}]
            topologySpreadConstraints:
              - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
  - expect: {kind: pod, selector: app=web, ready: true, count: 4}
  - addNode: {name: node-2, labels: {zone: b}}
  - expect: {kind: pod, selector: app=web, node: node-2, count: 2}
  - expect: {kind: event, match: {reason: RemovePodsViolatingTopologySpreadConstraint}, count: 2, for: 5m}
