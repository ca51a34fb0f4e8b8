version: 1
description: A full pool has to delete before it can create, and still has only one pod down at a time.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {updateStrategy: {maxUnavailable: 1}, capacitySpec: {poolMin: 3, poolMax: 3}}}}
  - expect: {object: pool/pool, match: {status: {available: 3}}}
  - patch: {object: pool/pool, type: merge, with: {spec: {template: {spec: {containers: [{name: main, image: "shell:2"}]}}}}}
  - expect: {kind: pod, status: Running, match: {spec: {containers: [{image: "shell:2"}]}}, count: 3}

invariants:
  - stays: {kind: pod, status: Running, count: {min: 2}}
