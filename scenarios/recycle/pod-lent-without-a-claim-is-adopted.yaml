version: 1
description: A pod that a sandbox holds by its annotation alone, as another controller leaves it, is claimed first.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - expect: {kind: pod, ready: true, as: lent}
  - crash: recycle
  - apply: manifests/b.yaml
  - apply: manifests/a.yaml
  - annotate: {object: bsbx/b, set: {sandbox.opensandbox.io/alloc-status: '{"pods":["${lent}"]}'}}
  - restart: recycle
  - expect: {object: bsbx/b, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=b, count: 1, restarts: 0}
  - expect: {object: bsbx/a, match: {metadata: {finalizers: null}}, for: 30s}
