version: 1
description: Pods wait for a place on a full node, and the one of higher priority gets it first.

nodes: [{name: node-1, pods: 1}]

behaviors:
  - match: {image: "app:*"}
    runs: [{exitAfter: 1m}]

steps:
  - apply:
      apiVersion: scheduling.k8s.io/v1
      kind: PriorityClass
      metadata: {name: polite}
      value: 10
      preemptionPolicy: Never
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: first}
      spec:
        restartPolicy: Never
        containers: [{name: app, image: "app:1"}]
  - expect: {object: pod/first, ready: true}
  - apply:
      - apiVersion: v1
        kind: Pod
        metadata: {name: second}
        spec:
          restartPolicy: Never
          containers: [{name: app, image: "app:1"}]
      - apiVersion: v1
        kind: Pod
        metadata: {name: third}
        spec:
          restartPolicy: Never
          priorityClassName: polite
          containers: [{name: app, image: "app:1"}]
  - expect:
      object: pod/third
      event: {reason: FailedScheduling, message: "*Too many pods*preemptionPolicy=Never."}
  - expect: {object: pod/third, ready: true}
  - expect: {object: pod/first, phase: Succeeded, within: 0s}
  - expect: {object: pod/second, status: Pending, within: 0s}
  - expect: {object: pod/second, phase: Succeeded}
