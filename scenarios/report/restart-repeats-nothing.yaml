version: 1
description: Each transition is delivered once, a restart at any stage repeats none, and the pod is cleaned up.

behaviors:
  - {match: {image: "render:*"}, pull: {takes: 10s}, runs: [{exitAfter: 10s}]}

controllers:
  - report: {cleanUp: {after: 20s}}

invariants:
  - never: {sink: {deliveries: 2}}

steps:
  - apply: manifests/render.yaml
  - expect: {object: pod/render, phase: Pending, match: {metadata: {annotations: {report.podsim/assigned: render-1}}}}
  - restart: report
  - expect: {object: pod/render, match: {metadata: {annotations: {report.podsim/running: render-1}}}}
  - restart: report
  - expect: {sink: {id: render-1/outcome, type: succeeded, job: render, node: node-1, after: [assigned, running]}}
  - expect: {object: pod/render, match: {metadata: {finalizers: null}}}
  - restart: report
  - expect: {object: pod/render, absent: true}
  - expect: {sink: {}, count: 3, for: 5s}
