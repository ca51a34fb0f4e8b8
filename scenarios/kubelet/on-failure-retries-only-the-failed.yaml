version: 1
description: Under OnFailure a container that succeeded stays done while its neighbour is tried again.

behaviors:
  - match: {container: export}
    runs: [{exitAfter: 3s, terminationMessage: "412 rows"}]
  - match: {container: upload}
    runs:
      - {exitAfter: 8s, exitCode: 1}
      - {exitAfter: 5s}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: backup}
      spec:
        restartPolicy: OnFailure
        containers:
          - {name: export, image: "tools:1"}
          - {name: upload, image: "tools:1"}
  - expect:
      object: pod/backup
      phase: Succeeded
      match:
        status:
          containerStatuses:
            - {name: export, restartCount: 0, state: {terminated: {message: "412 rows"}}}
            - {name: upload, restartCount: 1}
