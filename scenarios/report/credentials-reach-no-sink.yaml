version: 1
description: A failure is sent without the credentials that its container's last words quote.

behaviors:
  - match: {container: main}
    runs: [{exitAfter: 1s, exitCode: 1, terminationMessage: "postgres://ann:hunter2@db/shop refused opensesame"}]

controllers: [report]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: render, labels: {armada_job_id: render}}
      spec:
        restartPolicy: Never
        containers: [{name: main, image: "render:1", env: [{name: API_TOKEN, value: opensesame}]}]
  - expect:
      sink:
        type: failed
        failure:
          message: "Container main exited with code 1: Error: postgres://[redacted]@db/shop refused [redacted]"
          containers: [{message: "postgres://[redacted]@db/shop refused [redacted]"}]
