version: 1
description: A finalizer that is added while a grant is on its way is kept.

controllers: [recycle]
faults:
  - {latency: 5s, verb: patch, kind: batchsandboxes.sandbox.opensandbox.io, nth: 1}

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - apply: manifests/a.yaml
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, count: 1}
  - wait: 1s
  - patch: {object: bsbx/a, type: merge, with: {metadata: {finalizers: [example.com/audit]}}}
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [example.com/audit]}}, for: 10s, within: 0s}
