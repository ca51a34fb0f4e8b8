version: 1
description: A Node that is only an object attracts a pod, never starts it, and turns unreachable.

steps:
  - apply:
      - apiVersion: v1
        kind: Node
        metadata: {name: paper, labels: {real: "no"}}
        status:
          capacity: {cpu: 4, memory: 8Gi, pods: 10}
          conditions: [{type: Ready, status: "True"}]
      - apiVersion: v1
        kind: Pod
        metadata: {name: web}
        spec:
          nodeSelector: {real: "no"}
          containers: [{name: app, image: "app:1"}]
  - expect: {object: pod/web, status: Pending, node: paper, for: 45s}
  - expect:
      object: node/paper
      match: {status: {conditions: [{type: Ready, status: "Unknown"}]}}
      within: 15s
  - expect: {object: pod/web, status: Terminating, within: 6m}
