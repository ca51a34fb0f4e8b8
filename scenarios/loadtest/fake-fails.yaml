version: 1
description: A test that fails late is errored, is not run again, and is kept for the whole threshold.

controllers:
  - loadtest: {env: {CLEANUP_THRESHOLD: 1m}}
behaviors:
  - {match: {container: loadtest-master}, runs: [{exitAfter: 2m, exitCode: 1}]}
invariants:
  - never: {object: lt/fake, phase: finished}
  - never: {kind: pod, namespace: fake, count: {min: 2}}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/fake.yaml]
  - expect: {object: lt/fake, phase: errored, match: {status: {reason: JobFailed}}, for: 1m}
  - expect: {object: lt/fake, absent: true, within: 5s}
