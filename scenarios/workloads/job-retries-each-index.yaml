version: 1
description: Each index has its own retries, and one exit code fails its index at once.

behaviors:
  - match: {pod: "shards-1-*"}
    runs: [{exitAfter: 3s, exitCode: 1}]
  - match: {pod: "shards-3-*"}
    runs: [{exitAfter: 3s, exitCode: 42}]

steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: shards}
      spec:
        completionMode: Indexed
        completions: 4
        parallelism: 4
        backoffLimitPerIndex: 1
        podFailurePolicy:
          rules: [{action: FailIndex, onExitCodes: {operator: In, values: [42]}}]
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "shards:1"}]
  - expect:
      kind: pod
      count: 1
      match:
        metadata: {annotations: {batch.kubernetes.io/job-index-failure-count: "1"}}
        spec: {hostname: shards-1, containers: [{name: main, env: [{name: JOB_COMPLETION_INDEX}]}]}
  - expect:
      object: job/shards
      match:
        status: {completedIndexes: "0,2", failedIndexes: "1,3", failed: 3, conditions: [{type: Failed, reason: FailedIndexes}]}
