version: 1
description: A controller that is down between the launch and the release starts the load when it is back.

controllers:
  - loadtest: {env: {START_DEADLINE: 1m}}
faults:
  - {crash: before, verb: patch, kind: job, nth: 1, down: 3m}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/fake.yaml]
  - expect: {object: lt/fake, phase: finished}
