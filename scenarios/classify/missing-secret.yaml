version: 1
description: A missing Secret is named whether it feeds a variable or a volume, and both pods recover once it exists.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: env}
      spec:
        containers: [{name: app, image: "app:1", envFrom: [{secretRef: {name: token}}]}]
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: volume}
      spec:
        containers: [{name: app, image: "app:1", volumeMounts: [{name: token, mountPath: /token}]}]
        volumes: [{name: token, secret: {secretName: token}}]
  - expect: {object: pod/env, diagnosis: {cause: ConfigInvalid, fault: configuration, retry: wait}}
  - expect:
      object: pod/volume
      status: ContainerCreating
      diagnosis: {cause: VolumeFailed, fault: configuration, retry: wait}
  - apply: {apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {value: example}}
  - expect: {kind: pod, count: 2, diagnosis: {state: ready}}
