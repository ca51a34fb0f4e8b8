version: 1
description: A test that takes an expired one's name is not deleted in its place, and waits for a namespace of its own.

controllers:
  - loadtest: {env: {CLEANUP_THRESHOLD: 1m}}
faults:
  - {latency: 4s, verb: delete, kind: loadtest, nth: 1}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/fake.yaml]
  - expect: {object: lt/fake, phase: finished, for: 63s}
  - delete: lt/fake
  - apply: manifests/fake.yaml
  - expect: {object: lt/fake, match: {status: {reason: NamespaceTerminating}}}
  - expect: {object: lt/fake, phase: finished}
