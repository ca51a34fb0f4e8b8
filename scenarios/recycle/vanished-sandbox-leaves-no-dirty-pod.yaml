version: 1
description: The pod of a sandbox that vanished while the controller was down is recycled before it is lent again.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - crash: recycle
  - patch: {object: bsbx/a, type: merge, with: {metadata: {finalizers: null}}}
  - delete: bsbx/a
  - apply: manifests/b.yaml
  - restart: recycle
  - expect: {object: bsbx/b, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=b, restarts: 1, within: 0s}
