version: 1
description: A sandbox with a malformed list keeps its pod and gets an Event, while others are served.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {capacitySpec: {bufferMin: 0, bufferMax: 2, poolMin: 2, poolMax: 2}}}}
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - annotate: {object: bsbx/a, set: {sandbox.opensandbox.io/alloc-status: "{oops"}}
  - restart: recycle
  - expect: {object: bsbx/a, event: {reason: Malformed, message: "*alloc-status: key must be a string*"}}
  - apply: manifests/b.yaml
  - expect: {object: bsbx/b, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, count: 1, restarts: 0, for: 30s}
  - delete: bsbx/a
  - expect: {object: bsbx/a, absent: true}
  - apply: manifests/c.yaml
  - expect: {object: bsbx/c, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=c, restarts: 1, within: 0s}
