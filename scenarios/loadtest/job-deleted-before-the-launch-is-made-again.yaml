version: 1
description: A Job that is deleted before the launch has sent no load, and is made again.

controllers: [loadtest]
faults:
  - {crash: after, verb: create, kind: job, nth: 1, down: 10s}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/fake.yaml]
  - expect: {object: job/loadtest-master, namespace: fake, status: Suspended}
  - delete: {object: job/loadtest-master, namespace: fake}
  - expect: {object: lt/fake, phase: finished}
