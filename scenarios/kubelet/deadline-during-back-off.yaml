version: 1
description: A deadline that passes between two restarts fails the pod, and the container's last status is unknown.

behaviors:
  - match: {pod: report}
    runs: [{exitAfter: 3s, exitCode: 1}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: report}
      spec:
        restartPolicy: OnFailure
        activeDeadlineSeconds: 42
        containers: [{name: report, image: "report:1"}]
  - expect: {object: pod/report, phase: Running, for: 40s}
  - expect:
      object: pod/report
      phase: Failed
      status: ContainerStatusUnknown
      match: {status: {reason: DeadlineExceeded}}
      within: 5s
