version: 1
description: When poolMax is lowered, starting pods go before a Ready one.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - expect: {kind: pod, ready: true, as: warm}
  - patch: {object: pool/pool, type: merge, with: {spec: {scaleStrategy: {maxUnavailable: 3}, capacitySpec: {bufferMax: 3, poolMin: 3, poolMax: 3}}}}
  - expect: {object: pool/pool, match: {status: {total: 3}}}
  - patch: {object: pool/pool, type: merge, with: {spec: {capacitySpec: {bufferMin: 0, bufferMax: 3, poolMin: 0, poolMax: 1}}}}
  - expect: {object: pool/pool, match: {status: {total: 1, available: 1}}}
  - expect: {object: pod/$warm, status: Running, for: 30s}
