version: 1
description: A pod that is created with the marks of another run is reported all the same.

behaviors:
  - {match: {image: "render:*"}, runs: [{oomAfter: 3s}]}

controllers: [report]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata:
        name: render
        labels: {armada_job_id: render, armada_job_run_id: render-2}
        annotations: {report.podsim/running: render-1, report.podsim/outcome: render-1, Failed: "yes"}
      spec:
        restartPolicy: Never
        containers: [{name: main, image: "render:1", resources: {limits: {memory: 64Mi}}}]
  - expect: {sink: {run: render-2, type: failed, after: [running], failure: {cause: OOM, diagnosis: {cause: OutOfMemory}}}}
