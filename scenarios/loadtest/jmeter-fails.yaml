version: 1
description: A master that fails makes the test errored, and its workers are stopped.

controllers: [loadtest]
behaviors:
  - {match: {container: loadtest-master}, runs: [{exitAfter: 10s, exitCode: 1}]}
invariants:
  - never: {object: lt/jmeter, phase: finished}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/jmeter.yaml]
  - expect: {object: lt/jmeter, phase: errored, match: {status: {reason: JobFailed}}}
  - expect: {kind: pod, namespace: jmeter, phase: Running, count: 0, for: 1m}
