version: 1
description: A paused Deployment scales but does not roll, and old ReplicaSets go beyond the history limit.

steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 1
        revisionHistoryLimit: 1
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: main, image: "web:1"}]
  - expect: {object: deploy/web, match: {status: {availableReplicas: 1}}}
  - patch: {object: deploy/web, with: {spec: {paused: true}}}
  - setImage: {object: deploy/web, image: "web:2"}
  - scale: {object: deploy/web, replicas: 2}
  - expect: {object: deploy/web, match: {status: {availableReplicas: 2, conditions: [{type: Progressing, reason: DeploymentPaused}]}}, for: 15m}
  - expect: {kind: replicaset, count: 1, within: 0s}
  - patch: {object: deploy/web, with: {spec: {paused: false}}}
  - expect: {object: deploy/web, match: {status: {updatedReplicas: 2, conditions: [{type: Progressing, reason: NewReplicaSetAvailable}]}}}
  - setImage: {object: deploy/web, image: "web:3"}
  - expect: {kind: replicaset, count: 3}
  - expect: {kind: replicaset, count: 0, match: {metadata: {annotations: {deployment.kubernetes.io/revision: "1"}}}}
  - expect: {kind: replicaset, count: 2, for: 1m}
