version: 1
description: A pod that Armada marks and deletes has no outcome, and one that it only marks runs to its end.

behaviors:
  - {match: {image: "encode:*"}, runs: [{exitAfter: 30s}]}

controllers: [report]

invariants:
  - never: {sink: {id: render-1/outcome}}

steps:
  - apply: [manifests/render.yaml, manifests/encode.yaml]
  - expect: {sink: {type: running}, count: 2}
  - annotate: {kind: pod, set: {deletion_requested: "2025-01-01 00:00:05 +0000 UTC"}}
  - delete: pod/render
  - expect: {object: pod/render, absent: true}
  - expect: {sink: {run: encode-1, type: succeeded}}
  - expect: {object: pod/encode, phase: Succeeded, for: 10s}
