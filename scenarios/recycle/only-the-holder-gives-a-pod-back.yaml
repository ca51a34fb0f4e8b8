version: 1
description: A sandbox cannot give back a pod that another holds.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {recycleStrategy: {type: Delete}}}}
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, as: lent}
  - apply: manifests/b.yaml
  - annotate: {object: bsbx/b, set: {sandbox.opensandbox.io/alloc-release: '{"pods":["${lent}"]}'}}
  - expect: {object: pod/$lent, status: Running, for: 1m}
