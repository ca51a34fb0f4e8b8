version: 1
description: A server that crashes at every start is restarted at once, then after 10, 20 and 40 seconds.

behaviors:
  - match: {image: "ledger:*"}
    runs: [{exitAfter: 3s, exitCode: 70}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: ledger}
      spec:
        containers: [{name: server, image: "ledger:1"}]
  - expect: {object: pod/ledger, restarts: 1, within: 6s}
  - expect: {object: pod/ledger, status: Error, for: 10s}
  - expect: {object: pod/ledger, restarts: 2, for: 20s}
  - expect: {object: pod/ledger, restarts: 3, for: 40s}
  - expect:
      object: pod/ledger
      phase: Running
      match:
        status:
          containerStatuses:
            - {name: server, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 70}}}
      within: 1s
