version: 1
description: A pod is restarted again after a second sandbox of the same name.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - delete: bsbx/a
  - expect: {object: bsbx/a, absent: true}
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, restarts: 1}
  - delete: bsbx/a
  - apply: manifests/b.yaml
  - expect: {object: bsbx/b, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=b, restarts: 2, within: 0s}
