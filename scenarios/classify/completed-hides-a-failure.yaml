version: 1
description: kubectl calls a failed pod completed when its first container succeeded; the diagnosis blames the second.

behaviors:
  - match: {container: fetch}
    runs: [{exitAfter: 2s}]
  - match: {container: upload}
    runs: [{exitAfter: 4s, exitCode: 1}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: backup}
      spec:
        restartPolicy: Never
        containers: [{name: fetch, image: "fetch:1"}, {name: upload, image: "upload:1"}]
  - expect:
      object: pod/backup
      phase: Failed
      status: Completed
      diagnosis: {state: failed, cause: Crashed, container: {name: upload, role: app}}
