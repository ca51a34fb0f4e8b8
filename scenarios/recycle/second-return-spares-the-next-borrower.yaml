version: 1
description: A sandbox that returns its second pod does not free its first, which another now holds.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {recycleStrategy: {type: Noop}}}}
  - patch: {object: pool/pool, type: merge, with: {spec: {capacitySpec: {bufferMin: 0, bufferMax: 2, poolMin: 2, poolMax: 2}}}}
  - expect: {kind: pod, count: 1, as: first}
  - expect: {object: pool/pool, match: {status: {available: 2}}}
  - apply: manifests/a.yaml
  - patch: {object: bsbx/a, type: merge, with: {spec: {replicas: 2}}}
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, count: 2}
  - annotate: {object: bsbx/a, set: {sandbox.opensandbox.io/alloc-release: '{"pods":["${first}"]}'}}
  - apply: manifests/b.yaml
  - expect: {object: bsbx/b, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, count: 1, as: second}
  - annotate: {object: bsbx/a, set: {sandbox.opensandbox.io/alloc-release: '{"pods":["${first}","${second}"]}'}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, count: 0}
  - apply: manifests/c.yaml
  - expect: {object: bsbx/c, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=c, count: 1, for: 1m}
  - expect: {object: pod/$first, match: {metadata: {labels: {recycle.podsim/sandbox: b}}}, within: 0s}
