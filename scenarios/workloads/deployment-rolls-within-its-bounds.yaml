version: 1
description: A rolling update keeps to maxSurge and maxUnavailable, and waits out minReadySeconds.

invariants:
  - always: {kind: pod, count: {max: 4}, match: {metadata: {deletionTimestamp: null}}}

steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 3
        minReadySeconds: 10
        strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: main, image: "web:1"}]
  - expect: {object: deploy/web, match: {status: {readyReplicas: 3, availableReplicas: null}}, for: 7s}
  - expect: {object: deploy/web, match: {status: {availableReplicas: 3}}}
  - setImage: {object: deploy/web, image: "web:2"}
  - expect: {kind: pod, ready: true, count: {min: 3}, within: 0s, for: 1m}
  - expect: {kind: pod, match: {spec: {containers: [{name: main, image: "web:2"}]}}, within: 0s}
  - expect:
      object: deploy/web
      match:
        metadata: {annotations: {deployment.kubernetes.io/revision: "2"}}
        status: {updatedReplicas: 3, conditions: [{type: Progressing, reason: NewReplicaSetAvailable}]}
