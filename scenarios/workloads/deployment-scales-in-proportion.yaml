version: 1
description: Replicas added during a stuck rollout are shared between the old and the new ReplicaSet.

disable: [kubelet, scheduler, replicaset]

steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 10
        strategy: {rollingUpdate: {maxSurge: 3, maxUnavailable: 2}}
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: main, image: "web:1"}]
  - expect: {kind: replicaset, as: old}
  - patch: {object: rs/$old, subresource: status, with: {status: {replicas: 10, readyReplicas: 10, availableReplicas: 10}}}
  - setImage: {object: deploy/web, image: "web:2"}
  - expect: {object: rs/$old, match: {spec: {replicas: 8}}}
  - patch: {object: rs/$old, subresource: status, with: {status: {replicas: 8, readyReplicas: 8, availableReplicas: 8}}}
  - expect: {kind: replicaset, match: {spec: {replicas: 5}}, count: 1, for: 10s}
  - scale: {object: deploy/web, replicas: 15}
  - expect: {object: rs/$old, match: {spec: {replicas: 11}}}
  - expect: {kind: replicaset, match: {spec: {replicas: 7}}, count: 1, for: 10s}
