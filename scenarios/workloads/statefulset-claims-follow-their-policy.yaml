version: 1
description: Claims outlive their pods, unless the retention policy says to delete them.

steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 3
        volumeClaimTemplates:
          - metadata: {name: data}
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            containers: [{name: main, image: "db:1"}]
  - expect:
      object: pod/db-2
      ready: true
      match: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-2}}]}}
  - scale: {object: sts/db, replicas: 2}
  - expect: {object: pod/db-2, absent: true}
  - patch: {object: sts/db, with: {spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Delete}}}}
  - scale: {object: sts/db, replicas: 1}
  - expect: {object: pvc/data-db-1, absent: true}
  - expect: {object: pvc/data-db-0, match: {metadata: {ownerReferences: [{kind: StatefulSet}]}}, for: 10s}
  - delete: sts/db
  - expect: {object: pvc/data-db-0, absent: true}
  - expect: {object: pvc/data-db-2, phase: Bound, for: 1m}
