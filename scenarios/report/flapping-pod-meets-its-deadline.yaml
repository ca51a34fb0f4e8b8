version: 1
description: A pending pod whose conditions keep changing is given up at the overall deadline.

controllers:
  - report: {pendingChecks: {deadlineForNodeAssignment: 10s, deadlineForStart: 20s}}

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
  - wait: {until: 6s}
  - patch: {object: pod/render, subresource: status, with: {status: {conditions: [{type: Flap, status: "True", lastTransitionTime: "2025-01-01T00:00:06Z"}]}}}
  - wait: {until: 14s}
  - patch: {object: pod/render, subresource: status, with: {status: {conditions: [{type: Flap, status: "False", lastTransitionTime: "2025-01-01T00:00:14Z"}]}}}
  - expect: {sink: {type: leaseReturned, failure: {check: no-start}}, within: 9s}
