version: 1
description: While a slow container needs a second attempt, the one that has restarted is left alone, even across a crash.

controllers: [recycle]
behaviors:
  - {match: {container: slow}, runs: [{onTerm: {exitAfter: 45s}}]}
faults:
  - {crash: after, subresource: exec, kind: pod, nth: 2}

steps:
  - apply: ../../crates/podsim-recycle/deploy/crds.yaml
  - apply:
      apiVersion: sandbox.opensandbox.io/v1alpha1
      kind: Pool
      metadata: {name: pool}
      spec:
        capacitySpec: {bufferMin: 0, bufferMax: 1, poolMin: 1, poolMax: 1}
        recycleStrategy: {type: Restart}
        template: {spec: {containers: [{name: quick, image: "shell:1"}, {name: slow, image: "shell:1"}]}}
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - delete: bsbx/a
  - apply: manifests/b.yaml
  - expect: {object: bsbx/b, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=b, restarts: 2, ready: true, for: 1m}
