version: 1
description: A pod that fills its emptyDir is to blame for its eviction, which kubectl shows as a container's error.

behaviors:
  - match: {image: "export:*"}
    runs: [{writes: {after: 5s, volume: scratch, size: 20Mi}, onTerm: ignore}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: export}
      spec:
        containers:
          - {name: export, image: "export:1", volumeMounts: [{name: scratch, mountPath: /scratch}]}
        volumes: [{name: scratch, emptyDir: {sizeLimit: 10Mi}}]
  - expect:
      object: pod/export
      status: Error
      startup: {stage: failed, reason: Error}
      diagnosis: {state: failed, cause: StorageLimitExceeded, fault: workload, retry: change}
