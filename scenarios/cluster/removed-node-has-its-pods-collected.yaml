version: 1
description: A minute after a node is removed, its pods are failed, deleted and replaced.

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
  - removeNode: node-1
  - expect: {object: pod/$old, ready: true, for: 55s}
  - expect:
      object: pod/$old
      phase: Failed
      match: {status: {conditions: [{type: DisruptionTarget, reason: DeletionByPodGC}]}}
      within: 10s
  - expect: {kind: pod, ready: true, node: node-2}
