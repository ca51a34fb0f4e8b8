version: 1
description: A sandbox whose poolRef is edited keeps its pod, is warned, and can still end.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {recycleStrategy: {type: Delete}}}}
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, as: lent}
  - patch: {object: bsbx/a, type: merge, with: {spec: {poolRef: other}}}
  - expect: {object: bsbx/a, event: {reason: PoolChanged}}
  - expect: {object: pod/$lent, status: Running, for: 1m}
  - delete: bsbx/a
  - expect: {object: bsbx/a, absent: true}
  - expect: {object: pod/$lent, absent: true}
