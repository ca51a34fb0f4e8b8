version: 1
description: Nodes are cordoned, tainted, silenced and removed under a pod.

nodes:
  - {name: worker, count: 2, memory: 8Gi}
  - {name: gpu, taints: ["gpu=true:NoSchedule"], resources: {example.com/gpu: 1}}

steps:
  - cordon: worker-2
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: web, image: "web:1"}]
  - expect: {object: pod/web, ready: true, node: worker-1}
  - stopNode: worker-1
  - expect: {object: node/worker-1, status: NotReady}
  - wait: 10s
  - startNode: worker-1
  - expect: {object: node/worker-1, ready: true}
  - wait: 10s
  - taint: {node: worker-1, add: "repair=now:NoExecute"}
  - expect: {object: pod/web, absent: true}
  - taint: {node: worker-1, remove: repair}
  - removeNode: gpu
  - expect: {kind: node, count: 2}
