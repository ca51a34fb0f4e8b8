version: 1
description: Two sandboxes each get a pod from a pool.
controllers: [recycle]
faults: all
steps:
  - apply: ../../../../podsim-recycle/deploy/crds.yaml
  - apply:
      apiVersion: sandbox.opensandbox.io/v1alpha1
      kind: Pool
      metadata: {name: pool}
      spec:
        capacitySpec: {bufferMin: 0, bufferMax: 2, poolMin: 2, poolMax: 2}
        template: {spec: {containers: [{name: main, image: "shell:1"}]}}
  - apply: {apiVersion: sandbox.opensandbox.io/v1alpha1, kind: BatchSandbox, metadata: {name: a}, spec: {poolRef: pool}}
  - wait: 10s
  - apply: {apiVersion: sandbox.opensandbox.io/v1alpha1, kind: BatchSandbox, metadata: {name: b}, spec: {poolRef: pool}}
  - expect: {kind: bsbx, count: 2, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
