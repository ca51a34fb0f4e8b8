version: 1
description: A deleted pod that exits with 0 on SIGTERM has not succeeded, even if the reporter was down throughout.

behaviors:
  - {match: {image: "encode:*"}, runs: [{exitAfter: 10s}]}

controllers: [report]

steps:
  - apply: [manifests/render.yaml, manifests/encode.yaml]
  - expect: {kind: pod, count: 2, match: {metadata: {annotations: {report.podsim/journal: null}, finalizers: [report.podsim/outcome]}}, phase: Running}
  - crash: report
  - expect: {object: pod/encode, phase: Succeeded}
  - delete: {kind: pod}
  - expect: {kind: pod, count: 2, phase: Succeeded, match: {metadata: {deletionGracePeriodSeconds: 0}}}
  - restart: report
  - expect: {sink: {run: render-1, type: failed, failure: {subcategory: externally-deleted}, debug: {trigger: externallyDeleted}}}
  - expect: {sink: {run: encode-1, type: succeeded}}
  - expect: {kind: pod, absent: true}
