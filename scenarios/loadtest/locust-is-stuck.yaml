version: 1
description: A test whose workers fit no node is never running, and its master is stopped at the deadline.

controllers:
  - loadtest: {env: {START_DEADLINE: 1m, LOCUST_WORKER_MEMORY_REQUESTS: 1Ti}}
behaviors:
  - {match: {container: locust}, runs: [{exitAfter: 1h}]}
invariants:
  - never: {object: lt/locust, phase: running}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/locust.yaml]
  - expect: {object: lt/locust, phase: errored, match: {status: {reason: StartDeadline}}}
  - expect: {kind: pod, namespace: locust, phase: Running, count: 0, for: 1m}
