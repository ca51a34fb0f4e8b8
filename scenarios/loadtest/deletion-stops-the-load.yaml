version: 1
description: A deleted test stops sending load, though someone's finalizer keeps it.

controllers: [loadtest]
behaviors:
  - {match: {container: loadtest-master}, runs: [{exitAfter: 1h}]}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/fake.yaml]
  - expect: {object: lt/fake, phase: running}
  - patch: {object: lt/fake, type: merge, with: {metadata: {finalizers: [example.com/audit]}}}
  - delete: lt/fake
  - expect: {kind: pod, namespace: fake, phase: Running, count: 0, for: 1m}
