version: 1
description: A Job runs two pods at a time to five completions, and is deleted a minute later.

behaviors:
  - match: {image: "batch:1"}
    runs: [{exitAfter: 5s}]

invariants:
  - always: {kind: pod, phase: Running, count: {max: 2}}

steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: batch}
      spec:
        completions: 5
        parallelism: 2
        ttlSecondsAfterFinished: 60
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "batch:1"}]
  - expect: {object: job/batch, match: {status: {succeeded: 5, conditions: [{type: Complete, reason: CompletionsReached}]}}}
  - expect: {kind: pod, count: 5, phase: Succeeded, match: {metadata: {finalizers: null}}, within: 0s, for: 58s}
  - expect: {object: job/batch, absent: true, within: 5s}
  - expect: {kind: pod, absent: true, within: 0s}
