version: 1
description: A crash-looping pod that gets a mended image starts it without waiting out the back-off.

behaviors:
  - match: {image: "ledger:1"}
    runs: [{exitAfter: 2s, exitCode: 1}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: ledger}
      spec:
        containers: [{name: server, image: "ledger:1"}]
  - expect: {object: pod/ledger, restarts: 2, status: CrashLoopBackOff}
  - setImage: {object: pod/ledger, image: "ledger:2"}
  - expect: {object: pod/ledger, restarts: 3, ready: true, within: 2s, for: 10m}
