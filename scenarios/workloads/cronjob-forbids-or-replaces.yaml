version: 1
description: While a Job still runs, Forbid makes the next one wait and Replace deletes it.

behaviors:
  - match: {container: main}
    runs: [{exitAfter: 90s}]

steps:
  - apply:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: waits}
      spec:
        schedule: "* * * * *"
        concurrencyPolicy: Forbid
        jobTemplate:
          metadata: {labels: {app: waits}}
          spec:
            backoffLimit: 0
            template:
              spec:
                restartPolicy: Never
                containers: [{name: main, image: "waits:1"}]
  - apply:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: replaces}
      spec:
        schedule: "* * * * *"
        concurrencyPolicy: Replace
        jobTemplate:
          metadata: {labels: {app: replaces}}
          spec:
            backoffLimit: 0
            template:
              spec:
                restartPolicy: Never
                containers: [{name: main, image: "replaces:1"}]
  - expect: {kind: job, selector: app=replaces, as: replaced}
  - wait: {until: 121s}
  - expect: {object: job/$replaced, absent: true, within: 0s}
  - expect: {kind: job, selector: app=replaces, count: 1, within: 0s}
  - expect: {object: cronjob/waits, event: {reason: JobAlreadyActive}, within: 0s}
  - expect: {kind: job, selector: app=waits, count: 1, within: 0s, for: 25s}
  - expect: {kind: job, selector: app=waits, count: 2, within: 20s}
