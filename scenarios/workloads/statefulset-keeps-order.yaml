version: 1
description: Pods start from the lowest ordinal, stop from the highest, and are replaced only once they are gone.

behaviors:
  - match: {image: "db:1"}
    runs: [{onTerm: {exitAfter: 5s}}]

steps:
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        replicas: 3
        minReadySeconds: 5
        serviceName: db
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            containers: [{name: main, image: "db:1"}]
  - expect: {object: pod/db-0, ready: true, match: {spec: {hostname: db-0, subdomain: db}}}
  - expect: {object: pod/db-1, absent: true, within: 0s, for: 3s}
  - expect: {object: sts/db, match: {status: {availableReplicas: 3}}}
  - delete: pod/db-1
  - expect: {object: pod/db-1, absent: true}
  - expect: {object: sts/db, match: {status: {availableReplicas: 3}}}
  - scale: {object: sts/db, replicas: 1}
  - expect: {object: pod/db-1, status: Running, within: 0s, for: 4s}
  - expect: {object: pod/db-2, absent: true}
  - expect: {object: pod/db-1, absent: true}
  - expect: {object: sts/db, match: {status: {replicas: 1}}}
