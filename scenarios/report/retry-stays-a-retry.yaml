version: 1
description: A pod that is deleted for a retry turns Failed on its way out and lingers, and its lease is still returned.

behaviors:
  - {match: {image: "render:*"}, pull: {fails: unreachable}}

controllers:
  - report:
      pendingChecks:
        containerStatuses: [{reasonRegexp: ErrImagePull|ImagePullBackOff, gracePeriod: 5s, action: Retry}]

invariants:
  - never: {sink: {type: failed}}

steps:
  - apply: manifests/render.yaml
  - patch: {object: pod/render, with: {metadata: {finalizers: [example.com/audit]}}}
  - expect: {object: pod/render, phase: Failed}
  - expect: {sink: {type: leaseReturned}, count: 0, for: 10s}
  - patch: {object: pod/render, with: {metadata: {$deleteFromPrimitiveList/finalizers: [example.com/audit]}}}
  - expect: {sink: {type: leaseReturned, failure: {runAttempted: true}}}
  - apply: manifests/render-again.yaml
  - expect: {sink: {id: render-2/assigned}}
