version: 1
description: After a restart of the controller, a pod that one sandbox released and another holds is not free.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {recycleStrategy: {type: Noop}}}}
  - apply: manifests/b.yaml
  - expect: {object: bsbx/b, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=b, as: lent}
  - annotate: {object: bsbx/b, set: {sandbox.opensandbox.io/alloc-release: '{"pods":["${lent}"]}'}}
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - restart: recycle
  - apply: manifests/c.yaml
  - expect: {object: bsbx/c, match: {metadata: {finalizers: null}}, for: 1m}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, count: 1}
