version: 1
description: A worker whose image comes at the second attempt does not fail the test.

controllers: [loadtest]
behaviors:
  - {match: {pod: loadtest-worker-000, container: loadtest-worker}, pull: {fails: notFound, times: 1}}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/jmeter.yaml]
  - expect: {object: lt/jmeter, match: {status: {reason: ImagePullFailed}}}
  - expect: {object: lt/jmeter, phase: finished, match: {status: {reason: null}}}
