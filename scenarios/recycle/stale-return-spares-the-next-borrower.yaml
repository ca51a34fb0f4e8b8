version: 1
description: While the cache still shows a pod as given back, its next borrower keeps it undisturbed.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, as: lent}
  - apply: manifests/b.yaml
  - annotate: {object: bsbx/a, set: {sandbox.opensandbox.io/alloc-release: '{"pods":["${lent}"]}'}}
  - expect: {object: pod/$lent, ready: false}
  - hold: {controller: recycle, kind: bsbx}
  - wait: 30s
  - release: {controller: recycle, kind: bsbx}
  - expect: {object: bsbx/b, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=b, restarts: 1, ready: true, for: 1m}
