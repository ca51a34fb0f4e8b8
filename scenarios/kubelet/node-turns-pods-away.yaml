version: 1
description: Pods that bypass the scheduler are rejected for memory, a host port or a taint, and hold nothing afterwards.

nodes:
  - {name: small, memory: 1Gi}
  - {name: reserved, taints: ["dedicated=batch:NoExecute"]}
disable: [taint-eviction]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: ingress}
      spec:
        nodeName: small
        containers: [{name: app, image: "app:1", ports: [{containerPort: 80, hostPort: 80}], resources: {requests: {memory: 600Mi}}}]
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: too-big}
      spec:
        nodeName: small
        containers: [{name: app, image: "app:1", resources: {requests: {memory: 600Mi}}}]
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: same-port}
      spec:
        nodeName: small
        containers: [{name: app, image: "app:1", ports: [{containerPort: 80, hostPort: 80}]}]
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: intolerant}
      spec:
        nodeName: reserved
        containers: [{name: app, image: "app:1"}]
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: fits}
      spec:
        nodeName: small
        containers: [{name: app, image: "app:1", resources: {requests: {memory: 400Mi}}}]
  - expect: {object: pod/too-big, phase: Failed, status: OutOfmemory}
  - expect: {object: pod/same-port, phase: Failed, status: NodePorts}
  - expect: {object: pod/intolerant, phase: Failed, status: TaintToleration}
  - expect: {kind: pod, ready: true, count: 2}
