version: 1
description: A sidecar is restarted with the other containers, and a pod with nothing to restart is deleted.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {template: {spec: {initContainers: [{name: proxy, image: "proxy:1", restartPolicy: Always}]}}}}}
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - delete: bsbx/a
  - apply: manifests/b.yaml
  - expect: {object: bsbx/b, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=b, restarts: 2, as: lent}
  - annotate: {object: pool/pool, set: {sandbox.opensandbox.io/restart-config: '{"blacklist":["main"],"includeSidecars":false}'}}
  - wait: 1s
  - delete: bsbx/b
  - expect: {object: pod/$lent, absent: true}
  - expect: {object: pool/pool, event: {reason: RecycleFailed, message: "*no container to restart"}}
