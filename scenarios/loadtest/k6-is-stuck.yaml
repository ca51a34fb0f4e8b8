version: 1
description: A test with one segment that fits no node is never running, and the other is stopped at the deadline.

controllers:
  - loadtest: {env: {START_DEADLINE: 1m, K6_CPU_REQUESTS: 3}}
behaviors:
  - {match: {container: k6}, runs: [{exitAfter: 1h}]}
invariants:
  - never: {object: lt/k6, phase: running}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/k6.yaml]
  - expect: {object: lt/k6, phase: errored, match: {status: {reason: StartDeadline}}}
  - expect: {kind: pod, namespace: k6, phase: Running, count: 0, for: 1m}
