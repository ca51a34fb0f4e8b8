version: 1
description: Of two pods that fill a node's disk, the one of lower priority goes, though it wrote less.

nodes: [{name: node-1, resources: {ephemeral-storage: 9Gi}}]

behaviors:
  - match: {pod: index}
    runs: [{writes: {size: 7Gi}}]
  - match: {pod: batch}
    runs: [{writes: {after: 30s, size: 2560Mi}, onTerm: {exitCode: 143}}]

steps:
  - apply: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: serving}, value: 1000}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: index}
      spec:
        priorityClassName: serving
        containers: [{name: app, image: "app:1"}]
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: batch}
      spec:
        containers: [{name: app, image: "app:1"}]
  - expect: {object: node/node-1, match: {status: {conditions: [{type: DiskPressure, status: "True"}]}}}
  - expect: {object: pod/batch, phase: Failed, event: {reason: Evicted, message: "*available: 512Mi*"}, within: 5s}
  - expect: {object: pod/index, ready: true, for: 1m}
