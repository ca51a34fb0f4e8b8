version: 1
description: A test is not taken for over while the controller has yet to hear of its namespace and pods.

controllers: [loadtest]
behaviors:
  - {match: {container: loadtest-master}, runs: [{exitAfter: 80s}]}
faults:
  - {lag: 2m, kind: namespace, nth: 1}
  - {lag: 2m, kind: pod, nth: 1}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/fake.yaml]
  - expect: {object: lt/fake, phase: running, for: 30s}
  - expect: {object: lt/fake, phase: finished}
