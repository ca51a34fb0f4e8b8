version: 1
description: A pod that is deleted in mid-test is not replaced, and fails the test though it exits with 0.

controllers: [loadtest]
behaviors:
  - {match: {container: ghz}, runs: [{exitAfter: 1h}]}
invariants:
  - never: {kind: pod, namespace: ghz, count: {min: 3}}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/ghz.yaml]
  - expect: {object: lt/ghz, phase: running}
  - delete: {kind: pod, namespace: ghz, limit: 1}
  - expect: {object: lt/ghz, phase: errored, match: {status: {reason: WorkerLost}}}
  - expect: {kind: pod, namespace: ghz, phase: Running, count: 0, for: 1m}
