version: 1
description: With a single attempt, a process that takes 20 seconds to exit is still kept.

controllers: [recycle]
behaviors:
  - {match: {container: main}, runs: [{onTerm: {exitAfter: 20s}}]}

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - annotate: {object: pool/pool, set: {sandbox.opensandbox.io/restart-config: '{"maxRetries":1}'}}
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - delete: bsbx/a
  - apply: manifests/b.yaml
  - expect: {object: bsbx/b, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=b, restarts: 1}
