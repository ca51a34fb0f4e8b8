version: 1
description: A CronJob starts a Job at each scheduled time in its zone, and keeps only the last success.

steps:
  # The run starts at midnight UTC, which is half past the hour in Kolkata.
  - apply:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: report}
      spec:
        schedule: "0 * * * *"
        timeZone: Asia/Kolkata
        successfulJobsHistoryLimit: 1
        jobTemplate:
          metadata: {labels: {app: report}}
          spec:
            backoffLimit: 0
            template:
              spec:
                restartPolicy: Never
                containers: [{name: main, image: "report:1"}]
  - expect: {kind: job, absent: true, for: 29m}
  - expect: {kind: job, match: {status: {succeeded: 1}}, as: first, within: 2m}
  - expect: {object: job/$first, absent: true, within: 61m}
  - expect: {kind: job, count: 1, match: {status: {succeeded: 1}}, within: 0s}
  - expect: {object: cronjob/report, match: {status: {active: null}}, event: {reason: SawCompletedJob}}
