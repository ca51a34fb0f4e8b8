version: 1
description: The second segment fails while the first runs. The test is errored at once, and the first is stopped.

controllers: [loadtest]
behaviors:
  - {match: {pod: "loadtest-job-1-*"}, runs: [{exitAfter: 10s, exitCode: 99}]}
  - {match: {container: k6}, runs: [{exitAfter: 1h}]}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/k6.yaml]
  - expect: {object: job/loadtest-job-1, namespace: k6, match: {status: {failed: 1}}}
  - expect: {object: lt/k6, phase: errored, match: {status: {jobStatus: {failed: 1}}}, within: 1s}
  - expect: {kind: pod, namespace: k6, phase: Running, count: 0, for: 1m}
