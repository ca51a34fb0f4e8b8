version: 1
description: A pod that was reported as failed, and succeeds while the reporter is down, gets no second outcome.

behaviors:
  - {match: {image: "render:*"}, pull: {takes: 10s}, runs: [{exitAfter: 1s}]}

controllers:
  - report:
      pendingChecks:
        containerStatuses: [{reasonRegexp: ContainerCreating, gracePeriod: 3s, action: Fail}]

faults:
  - {crash: after, kind: sink, name: "*/failed", nth: 1, down: 15s}

invariants:
  - always: {sink: {id: render-1/outcome}, count: {max: 1}}

steps:
  - apply: manifests/render.yaml
  - expect: {sink: {type: failed, failure: {check: check-0}}}
  - expect: {object: pod/render, phase: Succeeded}
  - expect: {sink: {type: failed, deliveries: 2}}
  - expect: {object: pod/render, absent: true}
