version: 1
description: A rollout to a missing image passes its deadline, and undoing it reuses the old ReplicaSet.

behaviors:
  - match: {image: "web:2"}
    pull: {fails: notFound}

steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 2
        progressDeadlineSeconds: 30
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: main, image: "web:1"}]
  - expect: {object: deploy/web, match: {status: {availableReplicas: 2}}}
  - setImage: {object: deploy/web, image: "web:2"}
  - expect: {object: deploy/web, match: {status: {updatedReplicas: 1, conditions: [{type: Progressing, status: "True"}]}}, for: 29s}
  - expect: {object: deploy/web, match: {status: {conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}}, within: 5s}
  - undo: deploy/web
  - expect: {object: deploy/web, match: {status: {replicas: 2, conditions: [{type: Progressing, reason: NewReplicaSetAvailable}]}}}
  - expect:
      kind: replicaset
      count: 1
      match:
        metadata: {annotations: {deployment.kubernetes.io/revision: "3", deployment.kubernetes.io/revision-history: "1"}}
        status: {readyReplicas: 2}
