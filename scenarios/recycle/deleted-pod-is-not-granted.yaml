version: 1
description: A pod that the pool has deleted is not granted, although the cache still shows it Ready.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - expect: {object: pool/pool, match: {status: {available: 1}}}
  - expect: {kind: pod, as: old}
  - hold: {controller: recycle, kind: pod}
  - patch: {object: pool/pool, type: merge, with: {spec: {template: {spec: {containers: [{name: main, image: "shell:2"}]}}}}}
  - expect: {object: pod/$old, status: Terminating}
  - apply: manifests/a.yaml
  - wait: 10s
  - release: {controller: recycle, kind: pod}
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, count: 1, ready: true, match: {spec: {containers: [{image: "shell:2"}]}}}
