version: 1
description: A command does what its first rule says, and one without a rule can still send a signal.

behaviors:
  - match: {image: "db:*"}
    exec:
      - {command: sh -c 'promote --force', stdout: "promoted\n"}
      - {command: sh -c 'promote*', stderr: "the primary is alive\n", exitCode: 2}
      - {command: backup *, takes: 2m}
      - {command: kill -TERM 1, stderr: "not permitted\n", exitCode: 1}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: db}
      spec:
        containers: [{name: db, image: "db:1"}]
  - expect: {object: pod/db, ready: true}
  - exec: {object: pod/db, command: sh -c promote}
    refused: true
  - exec: {object: pod/db, command: sh -c 'promote --force'}
  - exec: {object: pod/db, command: kill -TERM 1}
    refused: true
  - exec: {object: pod/db, command: backup --to /archive}
  - expect: {object: pod/db, ready: true, restarts: 0}
  - exec: {object: pod/db, command: kill 1}
  - expect: {object: pod/db, ready: true, restarts: 1, within: 5s}
