version: 1
description: A grant that is applied but reported as failed still holds its pod.

controllers: [recycle]
faults:
  - {lostAnswer: true, verb: patch, kind: batchsandboxes.sandbox.opensandbox.io, nth: 1}

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - apply: manifests/b.yaml
  - expect: {object: bsbx/b, match: {metadata: {finalizers: null}}, for: 1m}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, count: 1}
