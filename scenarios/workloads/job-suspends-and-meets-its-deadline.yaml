version: 1
description: Suspending stops the pods without blame, and the deadline counts from the resumption.

behaviors:
  - match: {container: main}
    runs: [{onTerm: {exitAfter: 3s, exitCode: 143}}]

steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: batch}
      spec:
        activeDeadlineSeconds: 30
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "batch:1"}]
  - expect: {kind: pod, ready: true}
  - patch: {object: job/batch, with: {spec: {suspend: true}}}
  - expect: {kind: pod, absent: true, for: 10s}
  - expect: {object: job/batch, match: {status: {failed: null, conditions: [{type: Suspended, reason: JobSuspended}]}}}
  - patch: {object: job/batch, with: {spec: {suspend: false}}}
  - expect: {object: job/batch, match: {status: {active: 1, conditions: [{type: Suspended, reason: JobResumed}]}}, for: 28s}
  - expect: {object: job/batch, match: {status: {failed: 1, conditions: [{type: Failed, reason: DeadlineExceeded}]}}, within: 10s}
