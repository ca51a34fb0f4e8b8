version: 1
description: After a suspension only the latest missed time is run, and none that is past its starting deadline.

steps:
  - apply:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: late}
      spec:
        schedule: "*/10 * * * *"
        suspend: true
        jobTemplate:
          metadata: {labels: {app: late}}
          spec:
            backoffLimit: 0
            template:
              spec:
                restartPolicy: Never
                containers: [{name: main, image: "late:1"}]
  - apply:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: punctual}
      spec:
        schedule: "*/10 * * * *"
        suspend: true
        startingDeadlineSeconds: 60
        jobTemplate:
          metadata: {labels: {app: punctual}}
          spec:
            backoffLimit: 0
            template:
              spec:
                restartPolicy: Never
                containers: [{name: main, image: "punctual:1"}]
  - expect: {kind: job, absent: true, for: 35m}
  - patch: {kind: cronjob, with: {spec: {suspend: false}}}
  - expect: {kind: job, selector: app=late, count: 1, within: 0s, for: 4m}
  - expect: {kind: job, selector: app=punctual, absent: true, within: 0s}
  - expect: {kind: job, selector: app=punctual, count: 1, within: 61s}
