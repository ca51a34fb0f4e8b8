version: 1
description: A Job managed by another gets no pods, and the pods of a deleted Job lose their finalizer.

behaviors:
  - match: {container: main}
    runs: [{exitAfter: 1h}]

steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: queued}
      spec:
        managedBy: example.com/queue
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "queued:1"}]
  - expect: {kind: pod, absent: true, within: 0s, for: 1m}
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: batch}
      spec:
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "batch:1"}]
  - expect: {kind: pod, ready: true, match: {metadata: {finalizers: [batch.kubernetes.io/job-tracking]}}}
  - delete: {object: job/batch, cascade: orphan}
  - expect: {kind: pod, ready: true, match: {metadata: {finalizers: null, ownerReferences: null}}, for: 10s}
