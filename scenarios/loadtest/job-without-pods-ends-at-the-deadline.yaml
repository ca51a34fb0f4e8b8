version: 1
description: A test whose Job cannot make its pods is errored at the deadline, with the Job's own complaint.

disable: [serviceaccount]
controllers:
  - loadtest: {env: {START_DEADLINE: 1m}}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/fake.yaml]
  - expect: {object: lt/fake, phase: starting, match: {status: {reason: PodsMissing}}}
  - expect: {object: lt/fake, phase: errored, match: {status: {reason: StartDeadline}}}
