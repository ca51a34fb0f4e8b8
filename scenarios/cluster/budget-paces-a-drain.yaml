version: 1
description: A drain takes one pod at a time, each once the last one's replacement is ready.

nodes: [{name: node, count: 2}]

behaviors:
  - match: {labels: {app: web}}
    runs: [{readyAfter: 20s}]

steps:
  - cordon: node-2
  - apply:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 3
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec:
              containers: [{name: app, image: "app:1", readinessProbe: {tcpSocket: {port: 80}}}]
      - apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata: {name: web}
        spec: {maxUnavailable: "10%", selector: {matchLabels: {app: web}}}
  - expect:
      object: pdb/web
      match: {status: {expectedPods: 3, desiredHealthy: 2, disruptionsAllowed: 1}}
  - expect: {object: deploy/web, match: {status: {availableReplicas: 3}}}
  - uncordon: node-2
  - drain: node-1
  - expect: {kind: pod, ready: true, node: node-2, count: 3}

invariants:
  - stays: {kind: pod, status: Running, ready: true, count: {min: 2}}
