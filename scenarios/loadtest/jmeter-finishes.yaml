version: 1
description: The master starts after the slowest worker, and the workers are stopped at the end.

controllers: [loadtest]
behaviors:
  - {match: {pod: loadtest-worker-001, container: convert-data-back-to-csv}, runs: [{exitAfter: 20s}]}
  - {match: {container: loadtest-master}, runs: [{exitAfter: 30s}]}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/jmeter.yaml]
  - expect: {kind: pod, namespace: jmeter, ready: true, count: 1}
  - expect: {kind: job, namespace: jmeter, absent: true, for: 15s}
  - expect: {object: lt/jmeter, phase: running, match: {status: {pods: {current: 3, desired: 3}}}}
  - expect: {object: lt/jmeter, phase: finished}
  - expect: {kind: pod, namespace: jmeter, phase: Running, count: 0, for: 1m}
