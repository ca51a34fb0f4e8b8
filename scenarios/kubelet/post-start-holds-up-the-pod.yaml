version: 1
description: A slow postStart hook delays the next container, every status and even a deletion.

behaviors:
  - match: {container: warm-up}
    runs: [{hooks: {postStart: {takes: 20s}}}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: shop}
      spec:
        containers:
          - {name: warm-up, image: "shop:1", lifecycle: {postStart: {exec: {command: [warm]}}}}
          - {name: web, image: "shop:1"}
  - expect: {object: pod/shop, status: ContainerCreating, for: 10s}
  - delete: pod/shop
  - expect: {object: pod/shop, phase: Pending, for: 10s}
  - expect: {object: pod/shop, absent: true, within: 5s}
