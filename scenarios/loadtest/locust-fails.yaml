version: 1
description: Workers that run out of memory make the test errored, and the master is stopped.

controllers:
  - loadtest: {env: {LOCUST_WORKER_MEMORY_LIMITS: 64Mi}}
behaviors:
  - {match: {pod: "locust-worker-*"}, runs: [{oomAfter: 10s}]}
  - {match: {container: locust}, runs: [{exitAfter: 1h}]}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/locust.yaml]
  - expect: {object: lt/locust, phase: errored, match: {status: {reason: JobFailed}}}
  - expect: {kind: pod, namespace: locust, phase: Running, count: 0, for: 1m}
