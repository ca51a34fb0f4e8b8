version: 1
description: A pod on a silent node still shows as running, but is diagnosed as lost until the node returns.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: db}
      spec:
        containers: [{name: db, image: "db:1"}]
  - expect: {object: pod/db, diagnosis: {state: ready}}
  - stopNode: node-1
  - expect:
      object: pod/db
      status: Running
      startup: {stage: booting}
      diagnosis: {state: degraded, cause: NodeLost, fault: infrastructure, retry: wait}
      within: 1m
  - startNode: node-1
  - expect: {object: pod/db, diagnosis: {state: ready}}
