version: 1
description: A sidecar whose turn to stop comes after the grace period still gets two seconds before it is killed.

behaviors:
  - match: {pod: shop}
    runs: [{onTerm: ignore}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: shop}
      spec:
        terminationGracePeriodSeconds: 10
        initContainers: [{name: mesh, image: "mesh:1", restartPolicy: Always}]
        containers: [{name: web, image: "shop:1"}]
  - expect: {object: pod/shop, ready: true, for: 5s}
  - delete: pod/shop
  - expect: {object: pod/shop, status: Terminating, ready: true, for: 12s}
  - expect: {object: pod/shop, absent: true, within: 2s}
