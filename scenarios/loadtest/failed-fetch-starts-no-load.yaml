version: 1
description: One worker that cannot fetch its data keeps the master from being made, and the status says why without the key.

controllers: [loadtest]
behaviors:
  - match: {pod: loadtest-worker-001, container: get-data}
    runs: [{exitAfter: 1s, exitCode: 1, terminationMessage: the key opensesame is refused}]
invariants:
  - never: {kind: job, namespace: jmeter, count: {min: 1}}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/jmeter-remote-data.yaml]
  - expect:
      object: lt/jmeter
      phase: errored
      match:
        status:
          reason: InitFailed
          message: "pod loadtest-worker-001: init container get-data exited with code 1: the key [redacted] is refused"
      within: 1m
  - expect: {kind: pod, namespace: jmeter, phase: Running, count: 0, for: 1m}
