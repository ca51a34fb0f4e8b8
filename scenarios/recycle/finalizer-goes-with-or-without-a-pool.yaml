version: 1
description: A sandbox can go after it has returned everything, and after its pool has gone.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {recycleStrategy: {type: Noop}}}}
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, as: lent}
  - annotate: {object: bsbx/a, set: {sandbox.opensandbox.io/alloc-release: '{"pods":["${lent}"]}'}}
  - apply: manifests/b.yaml
  - expect: {object: bsbx/b, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - delete: bsbx/a
  - expect: {object: bsbx/a, absent: true, within: 1s}
  - delete: pool/pool
  - expect: {object: pod/$lent, absent: true}
  - delete: bsbx/b
  - expect: {object: bsbx/b, absent: true, within: 1s}
