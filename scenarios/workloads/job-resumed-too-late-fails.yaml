version: 1
description: A Job that is resumed after its first deadline fails at once, though it was suspended for most of the time.

steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: batch}
      spec:
        activeDeadlineSeconds: 20
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "batch:1"}]
  - expect: {kind: pod, ready: true}
  - patch: {object: job/batch, with: {spec: {suspend: true}}}
  - expect: {kind: pod, absent: true, for: 30s}
  - patch: {object: job/batch, with: {spec: {suspend: false}}}
  - expect: {object: job/batch, match: {status: {conditions: [{type: Failed, reason: DeadlineExceeded}]}}, within: 1s}
