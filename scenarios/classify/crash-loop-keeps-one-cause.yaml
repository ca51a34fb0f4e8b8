version: 1
description: The start-up stage flips with each restart, while the diagnosis stays and gives up hope at the third.

behaviors:
  - match: {image: "game:*"}
    runs: [{exitAfter: 3s, exitCode: 1, readyAfter: 30s}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: game}
      spec:
        containers:
          - {name: server, image: "game:1", readinessProbe: {tcpSocket: {port: 25565}}}
  - expect: {object: pod/game, startup: {stage: failed}, diagnosis: {cause: Crashed, retry: wait}}
  - expect: {object: pod/game, restarts: 1, startup: {stage: booting}, diagnosis: {cause: Crashed}}
  - expect: {object: pod/game, status: CrashLoopBackOff, startup: {stage: failed}, diagnosis: {cause: Crashed}}
  - expect: {object: pod/game, restarts: 3, diagnosis: {cause: Crashed, fault: workload, retry: change}}
