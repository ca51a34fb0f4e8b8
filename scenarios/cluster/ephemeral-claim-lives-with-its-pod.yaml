version: 1
description: An ephemeral volume's claim is made for its pod, and goes with it.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: build}
      spec:
        volumes:
          - name: scratch
            ephemeral:
              volumeClaimTemplate:
                spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
        containers: [{name: app, image: "app:1"}]
  - expect: {object: pod/build, ready: true}
  - expect: {object: pvc/build-scratch, status: Bound}
  - delete: {object: pod/build, cascade: foreground}
  - expect: {object: pod/build, absent: true}
  - expect: {kind: pv, absent: true}
