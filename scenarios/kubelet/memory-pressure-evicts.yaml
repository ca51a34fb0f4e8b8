version: 1
description: A node short of memory evicts the pod that is over its request, not the largest, and reports pressure for five minutes.

nodes: [{name: node-1, memory: 4Gi}]

behaviors:
  - match: {pod: database}
    runs: [{uses: {memory: 2560Mi}}]
  - match: {pod: leaky}
    runs: [{uses: {after: 1m, memory: 2Gi}, onTerm: ignore}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: database}
      spec:
        containers: [{name: db, image: "db:1", resources: {requests: {memory: 3Gi}}}]
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: leaky}
      spec:
        containers: [{name: app, image: "app:1", resources: {requests: {memory: 512Mi}}}]
  - expect:
      object: pod/leaky
      phase: Failed
      match: {status: {reason: Evicted, conditions: [{type: DisruptionTarget, reason: TerminationByKubelet}]}}
      event: {reason: Evicted, message: "*low on resource: memory*was using 2Gi, request is 512Mi*"}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: best-effort}
      spec:
        nodeName: node-1
        containers: [{name: app, image: "app:1"}]
  - expect: {object: pod/best-effort, phase: Failed, event: {reason: Evicted, message: "*[MemoryPressure]*"}}
  - expect: {object: node/node-1, match: {status: {conditions: [{type: MemoryPressure, status: "True"}]}}, for: 4m}
  - expect: {object: node/node-1, match: {status: {conditions: [{type: MemoryPressure, status: "False"}]}}, within: 1m}
  - expect: {object: pod/database, ready: true, restarts: 0}
