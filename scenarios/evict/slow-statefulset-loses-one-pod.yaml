version: 1
description: While a StatefulSet's pod takes its time to stop, its zone does not seem to need another eviction.

nodes:
  - {name: east, labels: {zone: east}}

behaviors:
  - match: {image: "db:*"}
    runs: [{onTerm: {exitAfter: 4m}}]

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: RemovePodsViolatingTopologySpreadConstraint}
            plugins: {balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint]}}

steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 3
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            terminationGracePeriodSeconds: 300
            containers: [{name: main, image: "db:1"}]
            topologySpreadConstraints:
              - {topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: db}}}
  - expect: {kind: pod, ready: true, count: 3}
  - addNode: {name: west, labels: {zone: west}}
  - expect: {kind: event, match: {reason: RemovePodsViolatingTopologySpreadConstraint}, count: 1, for: 7m}
  - expect: {object: pod/db-0, node: west, ready: true}
