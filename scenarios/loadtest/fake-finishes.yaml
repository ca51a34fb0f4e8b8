version: 1
description: A Fake test runs, finishes, and goes with its namespace when the threshold has passed.

controllers:
  - loadtest: {env: {CLEANUP_THRESHOLD: 1m}}
behaviors:
  - {match: {container: loadtest-master}, runs: [{exitAfter: 10s}]}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/fake.yaml]
  - expect: {object: lt/fake, phase: running}
  - expect: {object: lt/fake, phase: finished, for: 1m}
  - expect: {object: lt/fake, absent: true, within: 5s}
  - expect: {object: namespace/fake, absent: true}
