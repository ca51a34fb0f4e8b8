version: 1
description: A start that can never succeed, for an invalid image name, is errored without a wait.

controllers:
  - loadtest: {env: {GHZ_IMAGE_NAME: Example/GHZ!}}
invariants:
  - never: {object: lt/ghz, phase: running}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/ghz.yaml]
  - expect: {object: lt/ghz, phase: errored, match: {status: {reason: PodFailed}}, within: 10s}
