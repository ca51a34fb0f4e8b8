version: 1
description: An idle pod that has failed is replaced, so that a waiting sandbox is served.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {template: {spec: {restartPolicy: Never}}}}}
  - expect: {kind: pod, ready: true, as: dead}
  - kill: pod/$dead
  - expect: {object: pod/$dead, phase: Failed}
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {object: pod/$dead, absent: true}
