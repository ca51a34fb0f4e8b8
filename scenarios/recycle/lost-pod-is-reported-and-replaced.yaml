version: 1
description: A lent pod that is deleted from outside is reported, and replaced once the pool asks for that.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, as: lent}
  - delete: pod/$lent
  - expect: {object: bsbx/a, event: {reason: PodLost}}
  - expect: {object: pool/pool, match: {status: {allocated: 0, available: 1}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, count: 0, for: 30s}
  - annotate: {object: pool/pool, set: {recycle.podsim/replace-lost: "true"}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, count: 1, ready: true}
