version: 1
description: A test whose namespace is deleted is errored, and is then cleaned up.

controllers:
  - loadtest: {env: {CLEANUP_THRESHOLD: 1m}}
behaviors:
  - {match: {container: loadtest-master}, runs: [{exitAfter: 1h}]}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/fake.yaml]
  - expect: {object: lt/fake, phase: running}
  - delete: namespace/fake
  - expect: {object: lt/fake, phase: errored, match: {status: {reason: NamespaceLost}}}
  - expect: {object: lt/fake, absent: true}
