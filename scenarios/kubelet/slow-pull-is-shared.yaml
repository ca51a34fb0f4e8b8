version: 1
description: An image takes a while to reach a node once; the next pod there finds it present.

behaviors:
  - match: {image: "model:*"}
    pull: {takes: 45s}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: first}
      spec:
        containers: [{name: model, image: "model:7"}]
  - expect: {object: pod/first, status: ContainerCreating, event: {reason: Pulling}, for: 40s}
  - expect: {object: pod/first, ready: true, within: 10s}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: second}
      spec:
        containers: [{name: model, image: "model:7"}]
  - expect: {object: pod/second, ready: true, event: {reason: Pulled, message: "*already present*"}, within: 2s}
