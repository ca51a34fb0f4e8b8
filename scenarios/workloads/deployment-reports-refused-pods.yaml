version: 1
description: Pods that the server refuses show as ReplicaFailure, until a retry gets through.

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
            serviceAccountName: web
            containers: [{name: main, image: "web:1"}]
  - expect: {kind: replicaset, event: {reason: FailedCreate, message: '*serviceaccount "web" not found'}}
  - expect: {object: deploy/web, match: {status: {conditions: [{type: ReplicaFailure, reason: FailedCreate}]}}}
  - wait: 5s
  - apply: {apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
  - expect: {object: deploy/web, match: {status: {availableReplicas: 1}}, within: 30s}
  - expect: {kind: replicaset, match: {status: {conditions: null}}}
