version: 1
description: The payload keeps the one container of eleven that failed, and the one warning among routine events.

behaviors:
  - {match: {container: k}, pull: {fails: unreachable, times: 1}, runs: [{exitAfter: 1s, exitCode: 1}]}
  - {match: {image: "render:*"}, runs: [{exitAfter: 1s}]}

controllers:
  - report: {debug: {minRunTime: 0s, maxPodEvents: 4}}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata:
        name: render
        labels: {armada_job_id: render, armada_job_run_id: render-1}
      spec:
        restartPolicy: Never
        containers:
          - {name: a, image: "render:1"}
          - {name: b, image: "render:1"}
          - {name: c, image: "render:1"}
          - {name: d, image: "render:1"}
          - {name: e, image: "render:1"}
          - {name: f, image: "render:1"}
          - {name: g, image: "render:1"}
          - {name: h, image: "render:1"}
          - {name: i, image: "render:1"}
          - {name: j, image: "render:1"}
          - {name: k, image: "upload:1"}
  - expect:
      sink:
        type: failed
        debug:
          pod:
            containers: [{name: k, exitCode: 1}]
            events: [{type: Warning, reason: Failed}]
            omitted: {containers: 1}
