version: 1
description: A fetch that fails twice holds the load back until it has succeeded.

controllers: [loadtest]
behaviors:
  - match: {container: get-data}
    runs: [{exitAfter: 1s, exitCode: 1}, {exitAfter: 1s, exitCode: 1}, {exitAfter: 20s}]

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/jmeter-remote-data.yaml]
  - expect: {object: lt/jmeter, phase: starting, match: {status: {reason: InitFailed}}}
  - expect: {kind: job, namespace: jmeter, absent: true, for: 25s}
  - expect: {object: lt/jmeter, phase: finished, match: {status: {reason: null}}}
