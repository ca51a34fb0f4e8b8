version: 1
description: A pod that no node can take is replaced once it is too old.

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 150, states: [Pending]}}
            plugins: {deschedule: {enabled: [PodLifeTime]}}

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
            containers: [{name: server, image: "web:1", resources: {requests: {cpu: "64"}}}]
  - expect: {kind: pod, phase: Pending, as: stuck, for: 2m}
  - expect: {object: pod/$stuck, absent: true}
  - expect: {kind: event, match: {reason: PodLifeTime}, count: 1}
