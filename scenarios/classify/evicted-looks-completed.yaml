version: 1
description: A pod that exits 0 when the kubelet evicts it succeeds and loses its reason, but an event still tells.

behaviors:
  - match: {image: "export:*"}
    runs: [{writes: {after: 5s, volume: scratch, size: 20Mi}}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: export}
      spec:
        restartPolicy: OnFailure
        containers:
          - {name: export, image: "export:1", volumeMounts: [{name: scratch, mountPath: /scratch}]}
        volumes: [{name: scratch, emptyDir: {sizeLimit: 10Mi}}]
  - expect:
      object: pod/export
      status: Completed
      match: {status: {reason: null}}
      diagnosis: {state: succeeded, cause: StorageLimitExceeded, confidence: inferred}
