version: 1
description: A test whose Job the server forbids says so, and is errored at the deadline.

controllers:
  - loadtest: {env: {START_DEADLINE: 1m}}
faults:
  - {error: 403, verb: create, kind: job}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/fake.yaml]
  - expect: {object: lt/fake, phase: creating, match: {status: {reason: Refused}}}
  - expect: {object: lt/fake, phase: errored, match: {status: {reason: StartDeadline}}}
