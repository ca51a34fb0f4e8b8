version: 1
description: Workers that cannot unpack their data keep the master from being made.

controllers: [loadtest]
behaviors:
  - {match: {container: convert-data-back-to-csv}, runs: [{exitAfter: 1s, exitCode: 1}]}
invariants:
  - never: {kind: job, namespace: jmeter, count: {min: 1}}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/jmeter.yaml]
  - expect: {object: lt/jmeter, phase: errored, match: {status: {reason: InitFailed}}, within: 1m}
