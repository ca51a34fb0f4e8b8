version: 1
description: A set that is made again with a claim template cannot give the volume to its old pod, and waits until that is deleted.

steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            containers: [{name: db, image: "db:1"}]
  - expect: {object: pod/db-0, ready: true}
  - delete: {object: sts/db, cascade: orphan}
  - expect: {object: sts/db, absent: true}
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            containers: [{name: db, image: "db:2"}]
        volumeClaimTemplates:
          - metadata: {name: data}
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - expect: {object: sts/db, event: {reason: FailedUpdate}}
  - expect: {object: pvc/data-db-0, phase: Bound}
  - expect: {object: pod/db-0, status: Running, match: {spec: {containers: [{image: "db:1"}]}}, within: 0s, for: 1m}
  - delete: pod/db-0
  - expect: {object: pod/db-0, ready: true, match: {spec: {containers: [{image: "db:2"}], volumes: [{name: data}]}}}
