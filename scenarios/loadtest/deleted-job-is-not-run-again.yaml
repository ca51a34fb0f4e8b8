version: 1
description: A Job that is deleted after its release is not made again, though the controller never heard the answer.

controllers: [loadtest]
behaviors:
  - {match: {container: loadtest-master}, runs: [{exitAfter: 1h}]}
faults:
  - {crash: after, verb: patch, kind: job, nth: 1, down: 20s}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/fake.yaml]
  - expect: {kind: pod, namespace: fake, phase: Running}
  - delete: {object: job/loadtest-master, namespace: fake}
  - expect: {object: lt/fake, phase: errored, match: {status: {reason: JobLost}}}
  - expect: {kind: job, namespace: fake, absent: true, for: 1m}
