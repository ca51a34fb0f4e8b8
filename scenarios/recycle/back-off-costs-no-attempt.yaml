version: 1
description: A pod whose third restart waits in the kubelet's back-off, longer than all attempts take, is kept.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - annotate: {object: pool/pool, set: {sandbox.opensandbox.io/restart-config: '{"maxRetries":2,"retryInterval":"3s"}'}}
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - delete: bsbx/a
  - apply: manifests/b.yaml
  - expect: {object: bsbx/b, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - delete: bsbx/b
  - apply: manifests/c.yaml
  - expect: {object: bsbx/c, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - delete: bsbx/c
  - expect: {object: bsbx/c, absent: true}
  - expect: {kind: pod, count: 1, ready: true, restarts: 3}
