version: 1
description: A sandbox is deleted at its expireTime, and under Delete its pod is replaced.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {recycleStrategy: {type: Delete}}}}
  - apply: manifests/a.yaml
  - patch: {object: bsbx/a, type: merge, with: {spec: {expireTime: "2025-01-01T00:01:00Z"}}}
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, status: Running, for: 55s, as: lent}
  - expect: {object: bsbx/a, absent: true, within: 10s}
  - expect: {object: pod/$lent, absent: true}
  - expect: {object: pool/pool, match: {status: {total: 1, available: 1}}}
