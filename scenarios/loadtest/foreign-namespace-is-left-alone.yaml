version: 1
description: A namespace of the test's name is not adopted, whatever its labels say.

controllers:
  - loadtest: {env: {CLEANUP_THRESHOLD: 1m}}
invariants:
  - never: {kind: job, namespace: "*", count: {min: 1}}

steps:
  - apply: {apiVersion: v1, kind: Namespace, metadata: {name: k6, labels: {app: kangal, controller: k6}}}
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/k6.yaml]
  - expect: {object: lt/k6, phase: errored, match: {status: {reason: NamespaceTaken}}}
  - expect: {object: lt/k6, absent: true}
  - expect: {object: namespace/k6, phase: Active, for: 1m}
