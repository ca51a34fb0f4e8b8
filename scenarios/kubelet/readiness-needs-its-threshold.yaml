version: 1
description: A short stall passes unnoticed between the thresholds; a long one makes the pod unready without a restart.

behaviors:
  - match: {image: "api:*"}
    runs: [{failing: {readiness: [25s..45s, 100s..150s]}}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: api}
      spec:
        containers: [{name: api, image: "api:1", readinessProbe: {httpGet: {path: /ready, port: 80}}}]
  - expect: {object: pod/api, ready: true, for: 2m}
  - expect: {object: pod/api, ready: false, status: Running, within: 10s}
  - expect: {object: pod/api, ready: true, restarts: 0, within: 40s}
