version: 1
description: With room for two events, a sink that is slow and then down holds up five runs, and loses none.

controllers:
  - report: {selector: batch.kubernetes.io/job-name, queue: {maxEvents: 2, maxBackoff: 2s}}

faults:
  - {latency: 4s, kind: sink, during: 0s..5s}
  - {error: 503, kind: sink, during: 5s..15s}

steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: frames}
      spec:
        completions: 5
        parallelism: 5
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "frames:1"}]
  - expect: {sink: {type: succeeded, after: [assigned, running], deliveries: 1}, count: 5}
