version: 1
description: A pod with a writable emptyDir is deleted on its return, and restarted once the pool keeps that volume.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch:
      object: pool/pool
      type: merge
      with:
        spec:
          template:
            spec:
              containers: [{name: main, image: "shell:1", volumeMounts: [{name: work, mountPath: /work}]}]
              volumes: [{name: work, emptyDir: {}}]
  - apply: manifests/a.yaml
  - expect: {object: bsbx/a, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, as: first}
  - delete: bsbx/a
  - expect: {object: pod/$first, absent: true}
  - expect: {object: pool/pool, event: {reason: RecycleFailed, message: "*volume work*keepVolumes"}}
  - annotate: {object: pool/pool, set: {sandbox.opensandbox.io/restart-config: '{"keepVolumes":["work"]}'}}
  - apply: manifests/b.yaml
  - expect: {object: bsbx/b, match: {metadata: {finalizers: [pool.sandbox.opensandbox.io/pool-allocation]}}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=b, as: second}
  - delete: bsbx/b
  - apply: manifests/c.yaml
  - expect: {object: pod/$second, restarts: 1, match: {metadata: {labels: {recycle.podsim/sandbox: c}}}}
