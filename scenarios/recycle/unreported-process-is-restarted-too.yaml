version: 1
description: A process that starts just before its pod is given back, and is reported just after, is restarted too.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml, manifests/a.yaml]
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, as: lent}
  - wait: 5s
  - kill: pod/$lent
  - wait: 1.2s
  - expect: {object: pod/$lent, status: Error, within: 0s}
  - delete: bsbx/a
  - apply: manifests/b.yaml
  - expect: {kind: pod, selector: recycle.podsim/sandbox=b, ready: true, restarts: 2}
