version: 1
description: From inside, only SIGTERM reaches a container's first process; from outside, SIGKILL does too.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: game}
      spec:
        containers: [{name: server, image: "game:1"}]
  - expect: {object: pod/game, ready: true}
  - exec: {object: pod/game, command: kill -9 1}
  - expect: {object: pod/game, ready: true, restarts: 0, for: 5s}
  - exec: {object: pod/game, command: kill 1}
  - expect: {object: pod/game, status: Completed, within: 1s}
  - expect: {object: pod/game, ready: true, restarts: 1, for: 5s, within: 2s}
  - kill: pod/game
  - expect:
      object: pod/game
      match: {status: {containerStatuses: [{name: server, state: {terminated: {exitCode: 137, reason: Error}}}]}}
  - exec: {object: pod/game, command: ls}
    refused: true
