version: 1
description: A pod is evicted for passing an emptyDir's limit or its own; one that then exits 0 ends as Succeeded.

behaviors:
  - match: {pod: scratch}
    runs: [{writes: {after: 10s, volume: tmp, size: 2Gi}, onTerm: ignore}]
  - match: {pod: logger}
    runs: [{writes: {after: 1m, size: 80Mi}}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: scratch}
      spec:
        volumes: [{name: tmp, emptyDir: {sizeLimit: 1Gi}}]
        containers: [{name: app, image: "app:1", volumeMounts: [{name: tmp, mountPath: /tmp}]}]
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: logger}
      spec:
        containers: [{name: app, image: "app:1", resources: {limits: {ephemeral-storage: 50Mi}}}]
  - expect:
      object: pod/scratch
      phase: Failed
      match: {status: {reason: Evicted, message: 'Usage of EmptyDir volume "tmp" exceeds the limit "1Gi". '}}
  - expect: {object: pod/logger, ready: true, within: 1s}
  - expect: {object: pod/logger, phase: Succeeded, event: {reason: Evicted, message: "*total limit of containers 50Mi*"}}
