version: 1
description: A pod that loses its label is released without an outcome.

controllers: [report]

steps:
  - apply: manifests/render.yaml
  - expect: {sink: {type: running}}
  - label: {object: pod/render, remove: [armada_job_id]}
  - expect: {object: pod/render, ready: true, match: {metadata: {finalizers: null}}}
  - expect: {sink: {id: render-1/outcome}, count: 0, for: 5s}
