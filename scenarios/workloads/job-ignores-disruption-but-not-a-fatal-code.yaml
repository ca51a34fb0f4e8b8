version: 1
description: The pod failure policy forgives an eviction, and fails the Job on exit code 42.

behaviors:
  - match: {image: "batch:1"}
    runs: [{exitAfter: 30s, exitCode: 42, onTerm: {exitAfter: 5s, exitCode: 143}}]

steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: batch}
      spec:
        backoffLimit: 0
        podFailurePolicy:
          rules:
            - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
            - {action: FailJob, onExitCodes: {containerName: main, operator: NotIn, values: [1]}}
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "batch:1"}]
  - expect: {kind: pod, ready: true}
  - evict: {kind: pod}
  - expect: {object: job/batch, match: {status: {terminating: 1, active: null}}, for: 3s}
  - expect: {object: job/batch, match: {status: {ready: 1, failed: null}}}
  - expect:
      object: job/batch
      match: {status: {failed: 1, conditions: [{type: Failed, reason: PodFailurePolicy}]}}
      event: {reason: PodFailurePolicy, message: "Container main for pod * exit code 42 matching FailJob rule at index 1"}
