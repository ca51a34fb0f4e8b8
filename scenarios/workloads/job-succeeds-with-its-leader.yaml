version: 1
description: A success policy completes the Job when index 0 succeeds, and the other pods are stopped.

behaviors:
  - match: {pod: "train-0-*"}
    runs: [{exitAfter: 10s}]
  - match: {pod: "train-*"}
    runs: [{onTerm: {exitAfter: 5s, exitCode: 143}}]

steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: train}
      spec:
        completionMode: Indexed
        completions: 3
        parallelism: 3
        successPolicy: {rules: [{succeededIndexes: "0"}]}
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "train:1"}]
  - expect: {object: job/train, match: {status: {terminating: 2, conditions: [{type: SuccessCriteriaMet, reason: SuccessPolicy}]}}, for: 4s}
  - expect: {object: job/train, match: {status: {succeeded: 1, failed: null, conditions: [{type: Complete, reason: SuccessPolicy}]}}}
