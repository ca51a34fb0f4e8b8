version: 1
description: A Job that someone suspends in mid-test is not started a second time.

controllers: [loadtest]
behaviors:
  - {match: {container: loadtest-master}, runs: [{exitAfter: 1h}]}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/fake.yaml]
  - expect: {object: lt/fake, phase: running}
  - patch: {object: job/loadtest-master, namespace: fake, with: {spec: {suspend: true}}}
  - expect: {object: lt/fake, phase: errored, match: {status: {reason: JobLost}}}
  - expect: {kind: pod, namespace: fake, phase: Running, count: 0, for: 1m}
