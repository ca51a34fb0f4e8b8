version: 1
description: A grant that a crash cut short is completed with the pod that it had claimed.

controllers: [recycle]
faults:
  - {crash: after, verb: patch, kind: pod, nth: 1, down: 10s}

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - apply: manifests/a.yaml
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, count: 1}
  - expect: {object: bsbx/a, match: {metadata: {finalizers: null}}, for: 5s}
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, count: 1, restarts: 0, for: 30s}
