version: 1
description: A lent pod with the evict label outlives a restart of the controller, and goes once it is free.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {recycleStrategy: {type: Noop}}}}
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, as: lent}
  - label: {object: pod/$lent, set: {pool.opensandbox.io/evict: "true"}}
  - restart: recycle
  - expect: {object: pod/$lent, status: Running, for: 1m}
  - delete: bsbx/a
  - expect: {object: pod/$lent, absent: true}
  - expect: {object: pool/pool, event: {reason: PodEvicted}}
