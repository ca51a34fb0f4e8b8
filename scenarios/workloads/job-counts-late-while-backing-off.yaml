version: 1
description: As in Kubernetes 1.34, a Job with a ready pod does not count a failure until its back-off is over.

behaviors:
  - match: {pod: "batch-0-*"}
    runs: [{exitAfter: 3s, exitCode: 1}]
  - match: {pod: "batch-1-*"}
    runs: [{exitAfter: 1h}]

steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: batch}
      spec:
        completionMode: Indexed
        completions: 2
        parallelism: 2
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "batch:1"}]
  - expect: {kind: pod, phase: Failed, count: 1}
  - expect: {object: job/batch, match: {status: {active: 2, failed: null}}, within: 0s, for: 7s}
  - expect: {object: job/batch, match: {status: {active: 2, failed: 1}}, within: 3s}
