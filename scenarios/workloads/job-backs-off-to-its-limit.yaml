version: 1
description: Failed pods are replaced after 10 and 20 seconds; under OnFailure it is restarts that count.

behaviors:
  - match: {container: main}
    runs: [{exitAfter: 3s, exitCode: 1}]

steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: anew}
      spec:
        backoffLimit: 2
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "anew:1"}]
  - expect: {kind: pod, phase: Failed, count: 2}
  - expect: {kind: pod, count: 2, within: 0s, for: 16s}
  - expect: {object: job/anew, match: {status: {failed: 3, conditions: [{type: Failed, reason: BackoffLimitExceeded}]}}, within: 15s}
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: in-place}
      spec:
        backoffLimit: 2
        template:
          spec:
            restartPolicy: OnFailure
            containers: [{name: main, image: "in-place:1"}]
  - expect: {kind: pod, selector: job-name=in-place, restarts: 2}
  - expect: {object: job/in-place, match: {status: {failed: 1, conditions: [{type: Failed, reason: BackoffLimitExceeded}]}}}
  - expect: {kind: pod, selector: job-name=in-place, absent: true}
