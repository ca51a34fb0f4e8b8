version: 1
description: A returned pod that has ended cannot be restarted, so it is replaced and the pool goes on.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {template: {spec: {restartPolicy: Never}}}}}
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, as: lent}
  - kill: pod/$lent
  - expect: {object: pod/$lent, phase: Failed}
  - delete: bsbx/a
  - expect: {object: bsbx/a, absent: true, within: 5s}
  - expect: {object: pool/pool, event: {reason: RecycleFailed, message: "*not running*"}}
  - apply: manifests/b.yaml
  - expect: {object: bsbx/b, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
