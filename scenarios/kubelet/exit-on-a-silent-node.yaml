version: 1
description: A container that ends while its kubelet is silent is reported when the kubelet returns.

behaviors:
  - match: {pod: export}
    runs: [{exitAfter: 15s}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: export}
      spec:
        restartPolicy: Never
        containers: [{name: export, image: "tools:1"}]
  - expect: {object: pod/export, ready: true}
  - stopNode: node-1
  - expect: {object: pod/export, status: Running, for: 30s}
  - exec: {object: pod/export, command: ls}
    refused: true
  - startNode: node-1
  - expect: {object: pod/export, phase: Succeeded, within: 2s}
