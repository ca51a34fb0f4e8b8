version: 1
description: A Deployment goes before its pods, after them, or without them.

behaviors:
  - match: {image: "app:*"}
    runs: [{onTerm: {exitAfter: 10s}}]

steps:
  - apply:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: background}
        spec:
          replicas: 1
          selector: {matchLabels: {app: background}}
          template:
            metadata: {labels: {app: background}}
            spec:
              containers: [{name: app, image: "app:1"}]
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: foreground}
        spec:
          replicas: 1
          selector: {matchLabels: {app: foreground}}
          template:
            metadata: {labels: {app: foreground}}
            spec:
              containers: [{name: app, image: "app:1"}]
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: orphan}
        spec:
          replicas: 1
          selector: {matchLabels: {app: orphan}}
          template:
            metadata: {labels: {app: orphan}}
            spec:
              containers: [{name: app, image: "app:1"}]
  - expect: {kind: pod, ready: true, count: 3}
  - expect: {kind: deployment, match: {status: {availableReplicas: 1}}, count: 3}
  - delete: deploy/background
  - expect: {object: deploy/background, absent: true, within: 0s}
  - expect: {kind: pod, selector: app=background, absent: true}
  - delete: {object: deploy/foreground, cascade: foreground}
  - expect: {object: deploy/foreground, absent: false, for: 10s}
  - expect: {object: deploy/foreground, absent: true}
  - expect: {kind: pod, selector: app=foreground, absent: true, within: 0s}
  - delete: {object: deploy/orphan, cascade: orphan}
  - expect: {kind: replicaset, match: {metadata: {ownerReferences: null}}}
  - expect: {kind: pod, ready: true, count: 1, for: 1m}
