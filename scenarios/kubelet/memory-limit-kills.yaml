version: 1
description: A process that grows past its memory limit is killed, and one that stays below it is not.

behaviors:
  - match: {image: "cache:*"}
    runs:
      - {uses: {after: 20s, memory: 300Mi}}
      - {uses: {after: 20s, memory: 200Mi}}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: cache}
      spec:
        containers: [{name: cache, image: "cache:1", resources: {limits: {memory: 256Mi}}}]
  - expect: {object: pod/cache, status: OOMKilled, within: 25s}
  - expect: {object: pod/cache, ready: true, restarts: 1, for: 1m}
