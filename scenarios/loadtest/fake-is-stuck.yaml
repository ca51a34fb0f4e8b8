version: 1
description: A test whose image cannot be pulled says so, and is errored at the deadline.

controllers:
  - loadtest: {env: {START_DEADLINE: 1m}}
behaviors:
  - {match: {image: "alpine:*"}, pull: {fails: notFound}}
invariants:
  - never: {object: lt/fake, phase: running}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/fake.yaml]
  - expect: {object: lt/fake, phase: starting, match: {status: {reason: ImagePullFailed}}, for: 50s}
  - expect: {object: lt/fake, phase: errored, match: {status: {reason: StartDeadline}}, within: 15s}
  - expect: {kind: pod, namespace: fake, absent: true}
