version: 1
description: As in Kubernetes 1.34, a foreground deletion during a scale-down leaves a pod and its claim waiting for each other.

steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 2
        persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            containers: [{name: main, image: "db:1"}]
        volumeClaimTemplates:
          - metadata: {name: data}
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - expect: {object: sts/db, match: {status: {readyReplicas: 2}}}
  - scale: {object: sts/db, replicas: 0}
  - expect: {object: pod/db-1, status: Terminating}
  - delete: {object: sts/db, cascade: foreground}
  - expect: {object: pvc/data-db-1, absent: true}
  - expect: {object: pod/db-0, match: {metadata: {finalizers: [foregroundDeletion]}}, for: 10m}
  - expect: {object: pvc/data-db-0, match: {metadata: {finalizers: [kubernetes.io/pvc-protection]}}}
