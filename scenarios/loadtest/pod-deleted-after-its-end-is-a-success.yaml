version: 1
description: A test whose first pod is cleared away after its end still finishes.

controllers: [loadtest]
behaviors:
  - {match: {pod: "loadtest-job-0-*"}, runs: [{exitAfter: 5s}]}
  - {match: {container: k6}, runs: [{exitAfter: 30s}]}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/k6.yaml]
  - expect: {object: job/loadtest-job-0, namespace: k6, status: Complete}
  - delete: {kind: pod, namespace: k6, selector: job-name=loadtest-job-0}
  - expect: {object: lt/k6, phase: finished}
