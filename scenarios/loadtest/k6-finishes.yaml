version: 1
description: A k6 test is finished when its last segment is, and a Job that is deleted then stays deleted.

controllers: [loadtest]
behaviors:
  - {match: {pod: "loadtest-job-0-*"}, runs: [{exitAfter: 10s}]}
  - {match: {container: k6}, runs: [{exitAfter: 30s}]}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/k6.yaml]
  - expect: {object: job/loadtest-job-0, namespace: k6, status: Complete}
  - expect: {object: lt/k6, phase: running, for: 15s}
  - expect: {object: lt/k6, phase: finished}
  - delete: {object: job/loadtest-job-0, namespace: k6}
  - expect: {object: job/loadtest-job-0, namespace: k6, absent: true, for: 2m}
  - expect: {object: lt/k6, phase: finished, within: 0s}
