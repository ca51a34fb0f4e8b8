version: 1
description: The payload of a run that is cancelled before it starts arrives, though the sink is down and the reporter restarts.

controllers:
  - report: {stuckTerminatingAfter: 5s}

faults:
  - {error: 500, kind: sink, name: "*/debugInfo", during: 0s..15s}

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
  - expect: {sink: {type: assigned}}
  - annotate: {object: pod/render, set: {report.podsim/request: cancel}}
  # The pod does not wait for the sink.
  - expect: {object: pod/render, absent: true, within: 10s}
  - restart: report
  - expect: {sink: {type: debugInfo, debug: {trigger: cancelledNotStarted}}}
  - expect: {sink: {}, count: 2, for: 3s}
