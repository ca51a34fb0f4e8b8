version: 1
description: With no ready node anywhere the control plane suspects itself, and evicts nothing.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: app, image: "app:1"}]
  - expect: {object: pod/web, ready: true}
  - stopNode: node-1
  - expect: {object: pod/web, status: Running, ready: false, for: 1h}
  - startNode: node-1
  - expect: {object: pod/web, ready: true, restarts: 0}
