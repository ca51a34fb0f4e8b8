version: 1
description: Recreate starts no new pod until the last old one has stopped.

behaviors:
  - match: {image: "web:1"}
    runs: [{onTerm: {exitAfter: 5s}}]

invariants:
  - always: {kind: pod, phase: Running, count: {max: 2}}

steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 2
        strategy: {type: Recreate}
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: main, image: "web:1"}]
  - expect: {object: deploy/web, match: {status: {availableReplicas: 2}}}
  - setImage: {object: deploy/web, image: "web:2"}
  - expect: {kind: replicaset, count: 1, within: 0s, for: 4s}
  - expect: {kind: pod, ready: true, match: {spec: {containers: [{name: main, image: "web:2"}]}}, count: 2}
  - expect: {object: deploy/web, match: {status: {conditions: [{type: Progressing, reason: NewReplicaSetAvailable}]}}}
