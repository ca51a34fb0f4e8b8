version: 1
description: Two sandboxes in turn borrow the pods of a warm pool, under all faults.

controllers: [recycle]
faults: all

steps:
  - apply: ../../crates/podsim-recycle/deploy/crds.yaml
  - apply:
      apiVersion: sandbox.opensandbox.io/v1alpha1
      kind: Pool
      metadata: {name: pool}
      spec:
        capacitySpec: {bufferMin: 1, bufferMax: 3, poolMin: 3, poolMax: 4}
        recycleStrategy: {type: Delete}
        template: {spec: {containers: [{name: main, image: "shell:1"}]}}
  - apply: {apiVersion: sandbox.opensandbox.io/v1alpha1, kind: BatchSandbox, metadata: {name: a}, spec: {poolRef: pool, replicas: 2}}
  - wait: 30s
  - delete: bsbx/a
  - apply: {apiVersion: sandbox.opensandbox.io/v1alpha1, kind: BatchSandbox, metadata: {name: b}, spec: {poolRef: pool, replicas: 1}}
  - expect: {object: bsbx/a, absent: true, within: 10m}

invariants:
  - settles: 1m
