version: 1
description: A pod that exits with 0 as it is deleted has not finished, though its Job says so and the controller was down.

controllers: [loadtest]
behaviors:
  - {match: {pod: "loadtest-job-0-*"}, runs: [{exitAfter: 1h}]}
  - {match: {container: k6}, runs: [{exitAfter: 10s}]}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/k6.yaml]
  - expect: {object: lt/k6, phase: running}
  - wait: 3s
  - crash: loadtest
  - delete: {kind: pod, namespace: k6, selector: job-name=loadtest-job-0}
  - expect: {kind: job, namespace: k6, status: Complete, count: 2}
  - restart: loadtest
  - expect: {object: lt/k6, phase: errored, match: {status: {reason: WorkerLost}}}
