version: 1
description: A pod that must run beside another waits for it, and then follows it.

nodes: [{name: node, count: 2}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: cache}
      spec:
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}
        containers: [{name: app, image: "app:1"}]
  - expect:
      object: pod/cache
      event: {reason: FailedScheduling, message: "*didn't match pod affinity rules*"}
  - wait: 10s
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: db, labels: {app: db}}
      spec:
        nodeSelector: {kubernetes.io/hostname: node-2}
        containers: [{name: app, image: "app:1"}]
  - expect: {object: pod/cache, ready: true, node: node-2}
