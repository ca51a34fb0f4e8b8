version: 1
description: A container that cannot start fails its pod only once the other container has ended.

behaviors:
  - match: {container: notify}
    runs: [{startError: true}]
  - match: {container: build}
    runs: [{exitAfter: 30s}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: ci}
      spec:
        restartPolicy: Never
        containers:
          - {name: build, image: "ci:1"}
          - {name: notify, image: "ci:1", command: [/usr/bin/notfy]}
  - expect: {object: pod/ci, phase: Running, status: StartError, for: 25s}
  - expect: {object: pod/ci, phase: Failed, event: {reason: Failed, message: "*/usr/bin/notfy: no such file*"}}
