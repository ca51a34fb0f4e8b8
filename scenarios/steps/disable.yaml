version: 1
description: With the scheduler switched off, only a pod that names its node runs.
disable: [scheduler]
seed: 42
budget: {time: 2h}

steps:
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: waits}, spec: {containers: [{name: web, image: "web:1"}]}}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: placed}
      spec: {nodeName: node-1, containers: [{name: web, image: "web:1"}]}
  - expect: {object: pod/waits, phase: Pending, for: 2m}
  - expect: {object: pod/placed, phase: Running, startup: {stage: booting}, within: 0s}
  - delete: pod/never-made
    refused: maybe
