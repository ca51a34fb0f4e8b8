version: 1
description: A parallel set updates from the top, holds at the partition, and can be rolled back.

steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 3
        podManagementPolicy: Parallel
        updateStrategy: {rollingUpdate: {partition: 2}}
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            containers: [{name: main, image: "db:1"}]
  - expect: {kind: pod, count: 3, within: 0s}
  - expect: {object: sts/db, match: {status: {readyReplicas: 3}}}
  - setImage: {object: sts/db, image: "db:2"}
  - expect: {object: sts/db, match: {status: {readyReplicas: 3, currentReplicas: 2, updatedReplicas: 1}}, for: 1m}
  # Below the partition, a pod comes back as it was.
  - delete: pod/db-0
  - expect: {object: pod/db-0, absent: true}
  - expect: {object: pod/db-0, ready: true, match: {spec: {containers: [{name: main, image: "db:1"}]}}}
  - patch: {object: sts/db, with: {spec: {updateStrategy: {rollingUpdate: {partition: 0}}}}}
  - expect: {object: sts/db, match: {status: {readyReplicas: 3, currentReplicas: 3, updatedReplicas: 3}}}
  - undo: sts/db
  - expect: {kind: pod, count: 3, ready: true, match: {spec: {containers: [{name: main, image: "db:1"}]}}}
  - expect: {kind: controllerrevision, count: 1, match: {revision: 3}}
  - expect: {kind: controllerrevision, count: 2}
