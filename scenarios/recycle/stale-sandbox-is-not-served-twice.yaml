version: 1
description: A sandbox whose grant the cache has not shown yet gets no second pod.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {capacitySpec: {bufferMin: 0, bufferMax: 2, poolMin: 2, poolMax: 2}}}}
  - apply: manifests/a.yaml
  - wait: 1s
  - hold: {controller: recycle, kind: bsbx}
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - wait: 30s
  - release: {controller: recycle, kind: bsbx}
  - expect: {object: pool/pool, match: {status: {total: 2, allocated: 1, available: 1}}}

invariants:
  - never: {kind: pod, selector: recycle.podsim/sandbox=a, count: {min: 2}}
