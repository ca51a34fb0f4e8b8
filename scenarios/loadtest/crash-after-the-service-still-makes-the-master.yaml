version: 1
description: A controller that crashes after it has made the Service goes on to make the master.

controllers: [loadtest]
faults:
  - {crash: after, verb: create, kind: service, nth: 1, down: 10s}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/jmeter.yaml]
  - expect: {object: lt/jmeter, phase: finished}
