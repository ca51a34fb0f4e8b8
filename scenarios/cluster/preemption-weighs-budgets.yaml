version: 1
description: Preemption prefers a pod that no budget covers, but breaks a budget if it must.

nodes: [{name: node, count: 2, cpu: 1}]

steps:
  - apply:
      - apiVersion: scheduling.k8s.io/v1
        kind: PriorityClass
        metadata: {name: urgent}
        value: 100
      - apiVersion: v1
        kind: Pod
        metadata: {name: guarded, labels: {app: guarded}}
        spec:
          containers: [{name: app, image: "app:1", resources: {requests: {cpu: 1}}}]
      - apiVersion: v1
        kind: Pod
        metadata: {name: exposed}
        spec:
          containers: [{name: app, image: "app:1", resources: {requests: {cpu: 1}}}]
      - apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata: {name: guarded}
        spec: {minAvailable: 1, selector: {matchLabels: {app: guarded}}}
  - expect: {kind: pod, ready: true, count: 2}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: first}
      spec:
        priorityClassName: urgent
        containers: [{name: app, image: "app:1", resources: {requests: {cpu: 1}}}]
  - expect: {object: pod/first, ready: true}
  - expect: {object: pod/guarded, status: Running, for: 10s}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: second}
      spec:
        priorityClassName: urgent
        containers: [{name: app, image: "app:1", resources: {requests: {cpu: 1}}}]
  - expect: {object: pod/guarded, absent: true}
  - expect: {object: pod/second, ready: true}
