version: 1
description: A verdict to retry is withdrawn when the pod starts before it is deleted, and the run goes on as any other.

behaviors:
  - {match: {image: "render:*"}, pull: {takes: 10s}}

controllers:
  - report:
      pendingChecks:
        containerStatuses: [{name: slow-start, reasonRegexp: ContainerCreating, gracePeriod: 5s, action: Retry}]

faults:
  - {crash: before, verb: delete, kind: pod, nth: 1, down: 12s}

invariants:
  - never: {sink: {type: leaseReturned}}

steps:
  - apply: manifests/render.yaml
  - expect: {sink: {type: running}}
  - expect: {object: pod/render, status: Running, match: {metadata: {annotations: {report.podsim/journal: null}}}, for: 3s}
  - delete: pod/render
  - expect: {sink: {type: failed, failure: {subcategory: externally-deleted}}, within: 15s}
