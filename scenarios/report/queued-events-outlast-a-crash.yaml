version: 1
description: An outcome that waits for its batch when the reporter stops is sent by the next one, though its pod was deleted.

behaviors:
  - {match: {image: "render:*"}, runs: [{exitAfter: 5s, exitCode: 3, terminationMessage: no such scene}]}

controllers: [report]

steps:
  - apply: manifests/render.yaml
  - expect: {object: pod/render, phase: Failed}
  - wait: 500ms
  - crash: report
  - delete: {object: pod/render, force: true}
  - expect: {sink: {type: failed}, count: 0, for: 5s}
  - restart: report
  - expect:
      sink:
        type: failed
        failure: {cause: AppError, containers: [{name: main, exitCode: 3, message: no such scene}]}
        # It failed at once, so its node is of no interest.
        debug: null
  - expect: {object: pod/render, absent: true}
