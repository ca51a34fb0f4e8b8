version: 1
description: A cancelled pod that turns Failed and lingers on a finalizer yields no failure, across a restart.

behaviors:
  - {match: {image: "render:*"}, runs: [{onTerm: {exitCode: 143}}]}

controllers: [report]

invariants:
  - never: {sink: {id: render-1/outcome}}

steps:
  - apply: manifests/render.yaml
  - expect: {sink: {type: running}}
  - patch: {object: pod/render, with: {metadata: {finalizers: [example.com/audit]}}}
  - annotate: {object: pod/render, set: {report.podsim/request: cancel}}
  - expect: {object: pod/render, phase: Failed}
  - restart: report
  - expect: {object: pod/render, phase: Failed, for: 35s}
  - patch: {object: pod/render, with: {metadata: {$deleteFromPrimitiveList/finalizers: [example.com/audit]}}}
  - expect: {object: pod/render, absent: true}
  - wait: 5s
