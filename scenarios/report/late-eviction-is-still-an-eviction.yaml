version: 1
description: An eviction that is seen late is diagnosed as one, whichever finalizers have held its pod.

controllers: [report]

steps:
  - apply: [manifests/render.yaml, manifests/encode.yaml]
  - patch: {object: pod/encode, with: {metadata: {finalizers: [example.com/audit]}}}
  - expect: {kind: pod, count: 2, match: {metadata: {annotations: {report.podsim/journal: null}, finalizers: [report.podsim/outcome]}}, phase: Running}
  - hold: {controller: report, kind: pod}
  - evict: {kind: pod}
  - wait: 5m
  - release: {controller: report, kind: pod}
  - expect: {sink: {type: failed, failure: {diagnosis: {cause: EvictedByApi, retry: replace}}}, count: 2, within: 1m}
