version: 1
description: Five minutes after a node turns unreachable its pod is replaced; the old one goes when the node returns.

nodes: [{name: node, count: 2}]

steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 1
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            affinity:
              nodeAffinity:
                preferredDuringSchedulingIgnoredDuringExecution:
                  - weight: 100
                    preference:
                      matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]
            containers: [{name: app, image: "app:1"}]
  - expect: {kind: pod, ready: true, node: node-1, as: old}
  - stopNode: node-1
  - expect: {object: pod/$old, ready: true, for: 39s}
  - expect:
      object: node/node-1
      match: {status: {conditions: [{type: Ready, status: "Unknown"}]}}
      within: 12s
  - expect: {object: pod/$old, status: Running, ready: false, for: 299s}
  - expect: {kind: pod, ready: true, node: node-2, count: 1, within: 5s}
  - expect: {object: pod/$old, status: Terminating, for: 2m}
  - startNode: node-1
  - expect: {object: pod/$old, absent: true, within: 10s}
