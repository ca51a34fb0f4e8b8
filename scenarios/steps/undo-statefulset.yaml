version: 1
description: A StatefulSet returns to a revision that is given by its number.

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
  - setImage: {object: sts/db, container: db, image: "db:2"}
  - expect: {object: pod/db-0, ready: true, match: {spec: {containers: [{image: "db:2"}]}}}
  - undo: {object: sts/db, toRevision: 1}
  - expect: {object: pod/db-0, ready: true, match: {spec: {containers: [{image: "db:1"}]}}}
