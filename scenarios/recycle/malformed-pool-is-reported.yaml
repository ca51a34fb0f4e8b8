version: 1
description: Each mistake in a pool gets an Event that names it, and the pool starts once it is mended.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {capacitySpec: {bufferMin: 3, bufferMax: 1, poolMin: 1, poolMax: 1}}}}
  - expect: {object: pool/pool, event: {reason: InvalidSpec, message: "*bufferMin 3 exceeds bufferMax 1"}}
  - patch: {object: pool/pool, type: merge, with: {spec: {template: null, capacitySpec: {bufferMin: 0}}}}
  - expect: {object: pool/pool, event: {reason: InvalidSpec, message: spec.template is missing}}
  - annotate: {object: pool/pool, set: {sandbox.opensandbox.io/restart-config: '{"maxRetries":"many"}'}}
  - expect: {object: pool/pool, event: {reason: InvalidStrategy, message: "*maxRetries: invalid type*"}}
  - expect: {kind: pod, count: 0, for: 10s}
  - patch: {object: pool/pool, type: merge, with: {spec: {template: {spec: {containers: [{name: main, image: "shell:1"}]}}}}}
  - expect: {object: pool/pool, match: {status: {available: 1}}}
