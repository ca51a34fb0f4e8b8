version: 1
description: With no event to wake the controller, a process that ignores SIGTERM gets three attempts and is deleted.

controllers: [recycle]
behaviors:
  - {match: {container: main}, runs: [{onTerm: ignore}]}

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, as: lent}
  - delete: bsbx/a
  - expect: {object: pod/$lent, status: Running, for: 90s}
  - expect: {object: bsbx/a, absent: true, within: 5s}
  - expect: {object: pool/pool, event: {reason: RecycleFailed, message: "*max retries (3)*"}}
