version: 1
description: A claim of a class that waits for a consumer is bound with its first pod, and a retained volume outlives it.

steps:
  - apply:
      - apiVersion: storage.k8s.io/v1
        kind: StorageClass
        metadata: {name: lazy}
        provisioner: podsim.dev/memory
        volumeBindingMode: WaitForFirstConsumer
        reclaimPolicy: Retain
      - apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: data}
        spec:
          storageClassName: lazy
          accessModes: [ReadWriteOnce]
          resources: {requests: {storage: 1Gi}}
  - expect: {object: pvc/data, status: Pending, event: {reason: WaitForFirstConsumer}, for: 1m}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: db}
      spec:
        volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
        containers: [{name: app, image: "app:1"}]
  - expect: {object: pod/db, ready: true}
  - delete: pod/db
  - delete: pvc/data
  - expect: {kind: pv, match: {status: {phase: Released}}, for: 1m}
