version: 1
description: After more than ten minutes of running, a crash is again followed by an immediate restart.

behaviors:
  - match: {image: "ledger:*"}
    runs:
      - {exitAfter: 3s, exitCode: 1}
      - {exitAfter: 3s, exitCode: 1}
      - {exitAfter: 11m, exitCode: 1}
      - {}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: ledger}
      spec:
        containers: [{name: server, image: "ledger:1"}]
  - expect: {object: pod/ledger, restarts: 2, ready: true, for: 10m}
  - expect: {object: pod/ledger, status: Error}
  - expect: {object: pod/ledger, restarts: 3, ready: true, within: 2s}
