version: 1
description: Init containers run one after another, and only the one that failed is run again.

behaviors:
  - match: {container: migrate}
    runs:
      - {exitAfter: 4s, exitCode: 1}
      - {exitAfter: 4s}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: shop}
      spec:
        initContainers:
          - {name: fetch, image: "tools:1"}
          - {name: migrate, image: "tools:1"}
        containers: [{name: web, image: "shop:1"}]
  - expect: {object: pod/shop, status: "Init:1/2"}
  - expect: {object: pod/shop, status: "Init:Error", phase: Pending}
  - expect:
      object: pod/shop
      ready: true
      match: {status: {initContainerStatuses: [{name: fetch, restartCount: 0}, {name: migrate, restartCount: 1}]}}
