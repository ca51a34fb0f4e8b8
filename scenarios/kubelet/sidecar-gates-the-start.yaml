version: 1
description: The app starts only once its sidecar has passed its startup probe.

behaviors:
  - match: {container: mesh}
    runs: [{readyAfter: 12s}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: shop}
      spec:
        initContainers:
          - name: mesh
            image: "mesh:1"
            restartPolicy: Always
            startupProbe: {httpGet: {port: 15021}, periodSeconds: 5, failureThreshold: 10}
        containers: [{name: web, image: "shop:1"}]
  - expect: {object: pod/shop, status: "Init:0/1", for: 14s}
  - expect: {object: pod/shop, ready: true, restarts: 0, within: 3s}
