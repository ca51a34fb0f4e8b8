version: 1
description: The second pod to mount a ReadWriteOncePod claim waits until the first is gone.

steps:
  - apply:
      - apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: data}
        spec:
          accessModes: [ReadWriteOncePod]
          resources: {requests: {storage: 1Gi}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: first}
        spec:
          volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
          containers: [{name: app, image: "app:1"}]
  - expect: {object: pod/first, ready: true}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: second}
      spec:
        volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
        containers: [{name: app, image: "app:1"}]
  - expect: {object: pod/second, event: {reason: FailedScheduling, message: "*ReadWriteOncePod*"}}
  - wait: 10s
  - delete: pod/first
  - expect: {object: pod/second, ready: true}
