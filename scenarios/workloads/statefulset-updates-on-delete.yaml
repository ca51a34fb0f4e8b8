version: 1
description: Under OnDelete only a deleted pod gets the new template; ordinals may start above zero.

steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 2
        ordinals: {start: 5}
        updateStrategy: {type: OnDelete}
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            containers: [{name: main, image: "db:1"}]
  - expect: {object: pod/db-6, ready: true}
  - setImage: {object: sts/db, image: "db:2"}
  - expect: {kind: pod, count: 2, ready: true, match: {spec: {containers: [{name: main, image: "db:1"}]}}, for: 1m}
  - delete: pod/db-5
  - expect: {object: pod/db-5, ready: true, match: {spec: {containers: [{name: main, image: "db:2"}]}}}
  - expect: {object: sts/db, match: {status: {readyReplicas: 2, currentReplicas: 1, updatedReplicas: 1}}, for: 1m}
