version: 1
description: A deadline for finding a node sets none for init containers, and a clean-up of failed pods takes no others.

behaviors:
  - {match: {container: restore}, runs: [{exitAfter: 6m}]}
  - {match: {image: "encode:*"}, runs: [{exitAfter: 1s, exitCode: 1}]}
  - {match: {container: main}, runs: [{exitAfter: 1s}]}

controllers:
  - report: {pendingChecks: {deadlineForNodeAssignment: 20m}, cleanUp: {failedAfter: 10s}}

steps:
  - apply:
      - manifests/encode.yaml
      - apiVersion: v1
        kind: Pod
        metadata: {name: nightly, labels: {armada_job_id: nightly}}
        spec:
          restartPolicy: Never
          initContainers: [{name: restore, image: "restore:1"}]
          containers: [{name: main, image: "nightly:1"}]
  - expect: {object: pod/encode, absent: true, within: 30s}
  - expect: {sink: {job: nightly, type: succeeded}, within: 7m}
  - expect: {object: pod/nightly, phase: Succeeded, for: 15m}
