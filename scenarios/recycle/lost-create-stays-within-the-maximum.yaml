version: 1
description: Creates whose answers are lost, under a late cache, never take the pool beyond poolMax.

controllers: [recycle]
faults:
  - {lostAnswer: true, verb: create, kind: pod, nth: 1}
  - {lostAnswer: 504, verb: create, kind: pod, nth: 2}
  - {lag: 20s, kind: pod, nth: 1}

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {capacitySpec: {bufferMin: 2, bufferMax: 2, poolMin: 0, poolMax: 2}}}}
  - patch: {object: pool/pool, type: merge, with: {spec: {scaleStrategy: {maxUnavailable: 2}}}}
  - expect: {object: pool/pool, match: {status: {total: 2, available: 2}}}

invariants:
  - never: {kind: pod, count: {min: 3}}
