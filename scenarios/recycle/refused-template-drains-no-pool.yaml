version: 1
description: An update whose pods the server refuses stops at its budget, and the other warm pods stay.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {updateStrategy: {maxUnavailable: 1}, capacitySpec: {poolMin: 3, poolMax: 5}}}}
  - expect: {object: pool/pool, match: {status: {available: 3}}}
  - patch: {object: pool/pool, type: merge, with: {spec: {template: {spec: {containers: [{name: Main, image: "shell:2"}]}}}}}
  - expect: {object: pool/pool, event: {reason: FailedCreate}}
  - expect: {object: pool/pool, match: {status: {available: 2}}, for: 2m}
