version: 1
description: With default settings, pods that are slow to start are waited for, and finished ones stay.

behaviors:
  - {match: {container: restore}, runs: [{exitAfter: 40m}]}
  - {match: {image: "render:*"}, pull: {fails: unreachable, times: 6}, runs: [{exitAfter: 1s}]}
  - {match: {image: "encode:*"}, runs: [{exitAfter: 1s, exitCode: 1}]}
  - {match: {container: main}, runs: [{exitAfter: 1s}]}

controllers: [report]

invariants:
  - stays: {kind: pod, count: 4, match: {metadata: {deletionTimestamp: null}}}

steps:
  - apply:
      - manifests/render.yaml
      - manifests/encode.yaml
      - apiVersion: v1
        kind: Pod
        metadata: {name: nightly, labels: {armada_job_id: nightly}}
        spec:
          restartPolicy: Never
          initContainers: [{name: restore, image: "restore:1"}]
          containers: [{name: main, image: "nightly:1"}]
      - apiVersion: v1
        kind: Pod
        metadata: {name: train, labels: {armada_job_id: train}}
        spec:
          restartPolicy: Never
          nodeSelector: {gpu: "true"}
          containers: [{name: main, image: "train:1"}]
  - wait: 35m
  - addNode: {name: gpu, labels: {gpu: "true"}}
  - expect: {sink: {type: succeeded}, count: 3, within: 10m}
  - expect: {sink: {type: failed, job: encode}}
  - wait: 15m
