version: 1
description: A JMeter worker that crashes in mid-test has lost its share of the load, though it restarts.

controllers: [loadtest]
behaviors:
  - {match: {container: loadtest-master}, runs: [{exitAfter: 1h}]}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/jmeter.yaml]
  - expect: {object: lt/jmeter, phase: running}
  - kill: {object: pod/loadtest-worker-001, namespace: jmeter}
  - expect:
      object: lt/jmeter
      phase: errored
      match:
        status:
          reason: WorkerLost
          message: "pod loadtest-worker-001 exited with code 137 after the launch"
  - expect: {kind: pod, namespace: jmeter, phase: Running, count: 0, for: 1m}
