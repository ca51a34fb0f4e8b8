version: 1
description: A pod waits for its claim, which gets a volume, grows, and outlasts its deletion until the pod is gone.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: db}
      spec:
        volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
        containers: [{name: app, image: "app:1"}]
  - expect:
      object: pod/db
      event: {reason: FailedScheduling, message: "*persistentvolumeclaim*not found*"}
  - wait: 5s
  - apply:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
  - expect: {object: pod/db, ready: true}
  - patch: {object: pvc/data, with: {spec: {resources: {requests: {storage: 3Gi}}}}}
  - expect: {object: pvc/data, match: {status: {phase: Bound, capacity: {storage: 3Gi}}}}
  - delete: pvc/data
  - expect: {object: pvc/data, status: Terminating, for: 1m}
  - delete: pod/db
  - expect: {object: pvc/data, absent: true}
  - expect: {kind: pv, absent: true}
