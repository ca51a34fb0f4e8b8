version: 1
description: A test that asks for a retry stays running through the back-off of its Job.

controllers: [loadtest]
behaviors:
  - {match: {container: loadtest-master}, runs: [{exitAfter: 30s}]}

steps:
  - apply: ../../crates/podsim-loadtest/deploy/crd.yaml
  - apply:
      apiVersion: kangal.hellofresh.com/v1
      kind: LoadTest
      metadata: {name: fake}
      spec: {type: Fake, distributedPods: 1, testFile: "", backoffLimit: 1}
  - expect: {object: lt/fake, phase: running}
  - kill: {kind: pod, namespace: fake}
  - expect: {object: lt/fake, phase: running, for: 30s}
  - expect: {object: lt/fake, phase: finished, match: {status: {jobStatus: {failed: 1, succeeded: 1}}}}
