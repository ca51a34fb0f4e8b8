version: 1
description: A worker that fits no node keeps the master from being made, until the deadline.

controllers:
  - loadtest: {env: {START_DEADLINE: 1m, JMETER_WORKER_CPU_REQUESTS: 3}}
invariants:
  - never: {kind: job, namespace: jmeter, count: {min: 1}}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/jmeter.yaml]
  - expect: {object: lt/jmeter, phase: starting, match: {status: {reason: Unschedulable}}}
  - expect: {object: lt/jmeter, phase: errored, match: {status: {reason: StartDeadline}}, within: 65s}
  - expect: {kind: pod, namespace: jmeter, phase: Running, count: 0, for: 1m}
