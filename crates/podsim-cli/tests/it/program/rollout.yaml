version: 1
description: The real scheduler and the real Deployment and ReplicaSet controllers roll out a new image.
disable: [scheduler, deployment, replicaset]
nodes: [{name: node, count: 3}]
faults: all
steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 5
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: server, image: "web:1"}]}
  - expect: {kind: pod, selector: app=web, ready: true, count: 5}
  - setImage: {object: deploy/web, container: server, image: "web:2"}
  - expect: {object: deploy/web, match: {status: {observedGeneration: 2, replicas: 5, updatedReplicas: 5, readyReplicas: 5}}}
