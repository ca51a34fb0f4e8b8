version: 1
description: A StatefulSet's pod on a dead node is replaced only once the node is declared out of service.

nodes: [{name: node, count: 2}]

steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 1
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            affinity:
              nodeAffinity:
                preferredDuringSchedulingIgnoredDuringExecution:
                  - weight: 100
                    preference:
                      matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]
            containers: [{name: app, image: "app:1"}]
  - expect: {object: pod/db-0, ready: true, node: node-1}
  - stopNode: node-1
  - expect: {object: pod/db-0, status: Terminating, within: 6m, for: 1h}
  - taint: {node: node-1, add: "node.kubernetes.io/out-of-service=shutdown:NoExecute"}
  - expect: {object: pod/db-0, ready: true, node: node-2, within: 25s}
