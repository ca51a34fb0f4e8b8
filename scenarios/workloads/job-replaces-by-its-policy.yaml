version: 1
description: By default a terminating pod is replaced; with podReplacementPolicy Failed, only one that has ended.

behaviors:
  - match: {container: main}
    runs: [{onTerm: {exitAfter: 20s, exitCode: 143}}]

steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: eager}
      spec:
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "eager:1"}]
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: patient}
      spec:
        podReplacementPolicy: Failed
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "patient:1"}]
  - expect: {kind: pod, count: 2, ready: true}
  - delete: {kind: pod}
  - expect: {object: job/eager, match: {status: {failed: 1, terminating: 1, ready: 1}}, within: 18s}
  - expect: {object: job/patient, match: {status: {failed: null, terminating: 1, active: null}}, within: 0s}
  - expect: {object: job/patient, match: {status: {failed: 1, terminating: 0, ready: 1}}}
