version: 1
description: With FallbackToLogsOnError, the log of a failed container becomes its termination message.

behaviors:
  - match: {pod: migrate}
    runs: [{exitAfter: 2s, exitCode: 2, logs: ["applying 0042", "no such table: users"]}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: migrate}
      spec:
        restartPolicy: Never
        containers: [{name: sql, image: "migrate:1", terminationMessagePolicy: FallbackToLogsOnError}]
  - expect:
      object: pod/migrate
      phase: Failed
      match:
        status:
          containerStatuses:
            - {name: sql, state: {terminated: {exitCode: 2, message: "applying 0042\nno such table: users\n"}}}
