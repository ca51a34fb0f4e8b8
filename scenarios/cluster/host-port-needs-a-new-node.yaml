version: 1
description: The second pod to want a host port waits until a node is added.

steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: proxy}
      spec:
        replicas: 2
        selector: {matchLabels: {app: proxy}}
        template:
          metadata: {labels: {app: proxy}}
          spec:
            containers: [{name: app, image: "app:1", ports: [{containerPort: 80, hostPort: 80}]}]
  - expect:
      kind: pod
      count: 1
      event: {reason: FailedScheduling, message: "*didn't have free ports*"}
  - wait: 10s
  - addNode: node-2
  - expect: {kind: pod, ready: true, node: node-2, count: 1, within: 5s}
