version: 1
description: Two pods come to share a rack, and one goes although it is slow to stop.

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: RemovePodsViolatingInterPodAntiAffinity}
            plugins: {deschedule: {enabled: [RemovePodsViolatingInterPodAntiAffinity]}}

nodes:
  - {name: node-1, labels: {rack: a}}
  - {name: node-2, labels: {rack: b}}

behaviors:
  - {match: {image: "web:*"}, runs: [{onTerm: ignore}]}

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
            containers: [{name: server, image: "web:1", resources: {requests: {cpu: "1"}}}]
            terminationGracePeriodSeconds: 200
            affinity:
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  - {topologyKey: rack, labelSelector: {matchLabels: {app: web}}}
  - expect: {kind: pod, selector: app=web, ready: true, count: 2}
  - label: {object: node/node-2, set: {rack: a}}
  - addNode: {name: node-3, labels: {rack: c}}
  - expect: {kind: pod, selector: app=web, node: node-3, count: 1}
  - expect: {kind: event, match: {reason: RemovePodsViolatingInterPodAntiAffinity}, count: 1, for: 5m}
