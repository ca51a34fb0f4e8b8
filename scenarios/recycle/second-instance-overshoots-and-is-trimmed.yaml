version: 1
description: A create takes no precondition, so the late one of an old instance exceeds poolMax; it is trimmed at once.

controllers: [recycle]
faults:
  - {secondInstance: 1m, verb: list, kind: pod, nth: 2}
  - {latency: 20s, verb: create, kind: pod, nth: 1}

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml, manifests/a.yaml]
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, as: first}
  - delete: {object: pod/$first, force: true}
  - expect: {kind: pod, count: 2}
  - expect: {kind: pod, count: 1, for: 1m}
