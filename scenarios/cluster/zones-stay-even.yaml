version: 1
description: A hard spread holds a pod back while the emptier zone is cordoned.

nodes:
  - {name: east, count: 2, labels: {topology.kubernetes.io/zone: east}}
  - {name: west, labels: {topology.kubernetes.io/zone: west}}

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
            topologySpreadConstraints:
              - topologyKey: topology.kubernetes.io/zone
                maxSkew: 1
                whenUnsatisfiable: DoNotSchedule
                labelSelector: {matchLabels: {app: web}}
            containers: [{name: app, image: "app:1"}]
  - expect: {kind: pod, ready: true, node: west, count: 2}
  - cordon: west
  - scale: {object: deploy/web, replicas: 6}
  - expect:
      kind: pod
      count: 1
      event: {reason: FailedScheduling, message: "*2 node(s) didn't match pod topology spread*"}
  - wait: 10s
  - uncordon: west
  - expect: {kind: pod, ready: true, node: west, count: 3}
