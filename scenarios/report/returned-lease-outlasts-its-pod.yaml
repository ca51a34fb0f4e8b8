version: 1
description: A lease is returned once the pod is gone, with the evidence, though the reporter crashes in between.

controllers:
  - report: {pendingChecks: {deadlineForNodeAssignment: 5s}}

faults:
  - {crash: before, kind: sink, name: "*/leaseReturned", nth: 1, down: 5s}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata:
        name: render
        labels: {armada_job_id: render, armada_job_run_id: render-1}
      spec:
        restartPolicy: Never
        nodeSelector: {gpu: "true"}
        containers: [{name: main, image: "render:1"}]
  - expect: {object: pod/render, absent: true}
  - expect: {sink: {type: leaseReturned}, count: 0, within: 0s}
  - expect:
      sink:
        type: leaseReturned
        failure: {check: no-node, runAttempted: false, diagnosis: {cause: Unschedulable}}
        debug: {trigger: podFailed, pod: {events: [{reason: FailedScheduling}]}}
  - expect: {kind: configmap, selector: report.podsim/outbox, absent: true}
