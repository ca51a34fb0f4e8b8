version: 1
description: A Deployment's pods spread over the nodes, but avoid one that prefers to stay empty.

nodes:
  - {name: node, count: 2}
  - {name: retiring, taints: ["retiring=soon:PreferNoSchedule"]}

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
            containers: [{name: app, image: "app:1"}]
  - expect: {kind: pod, ready: true, node: node-1, count: 2}
  - expect: {kind: pod, ready: true, node: node-2, count: 2}
