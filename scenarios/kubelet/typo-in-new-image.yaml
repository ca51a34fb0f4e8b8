version: 1
description: A running pod that is given an image that does not exist loses its old container and stays Running.

behaviors:
  - match: {image: "shop:v22"}
    pull: {fails: notFound}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: shop}
      spec:
        containers: [{name: web, image: "shop:v1"}]
  - expect: {object: pod/shop, ready: true, for: 5s}
  - setImage: {object: pod/shop, image: "shop:v22"}
  - expect: {object: pod/shop, phase: Running, ready: false, status: ImagePullBackOff, restarts: 0}
  - setImage: {object: pod/shop, image: "shop:v2"}
  - expect: {object: pod/shop, ready: true, restarts: 1, within: 2s}
