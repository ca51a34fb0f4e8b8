version: 1
description: A pod that is deleted during an init container fails, and its app container is left waiting.

behaviors:
  - match: {container: wait-for-db}
    runs: [{onTerm: {exitAfter: 2s, exitCode: 143}}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: shop, finalizers: [example.com/keep]}
      spec:
        initContainers: [{name: wait-for-db, image: "tools:1"}]
        containers: [{name: web, image: "shop:1"}]
  - expect: {object: pod/shop, status: "Init:0/1", for: 10s}
  - delete: pod/shop
  - expect:
      object: pod/shop
      phase: Failed
      match:
        metadata: {deletionGracePeriodSeconds: 0}
        status: {containerStatuses: [{name: web, state: {waiting: {reason: PodInitializing}}}]}
      within: 5s
