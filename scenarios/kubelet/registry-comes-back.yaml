version: 1
description: Two pulls fail while the registry is away, and the third, after its back-off, succeeds.

behaviors:
  - match: {image: "registry.example/*"}
    pull: {fails: unreachable, times: 2}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: shop}
      spec:
        containers: [{name: web, image: "registry.example/shop:3"}]
  - expect: {object: pod/shop, status: ErrImagePull, within: 2s}
  - expect: {object: pod/shop, status: ImagePullBackOff, within: 15s}
  - expect: {object: pod/shop, ready: false, for: 20s}
  - expect: {object: pod/shop, ready: true, restarts: 0, within: 15s}
