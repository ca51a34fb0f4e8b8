version: 1
description: With one replica to a node and no node to spare, a rollout's new pod never gets a place.

nodes: [{name: node, count: 2}]

steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 2
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            affinity:
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
            containers: [{name: app, image: "app:1"}]
  - expect: {kind: pod, ready: true, node: node-1, count: 1}
  - expect: {kind: pod, ready: true, node: node-2, count: 1}
  - expect: {object: deploy/web, match: {status: {availableReplicas: 2}}}
  - setImage: {object: deploy/web, image: "app:2"}
  - expect:
      kind: pod
      count: 1
      event: {reason: FailedScheduling, message: "*2 node(s) didn't match pod anti-affinity rules*"}
  - expect:
      object: deploy/web
      match: {status: {conditions: [{type: Progressing, status: "False"}]}}
      within: 11m
  - patch: {object: deploy/web, with: {spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}}}
  - expect: {kind: pod, ready: true, match: {spec: {containers: [{name: app, image: "app:2"}]}}}
