version: 1
description: The scheduler leaves a gated pod until its gate is lifted, and another scheduler's pod for good.

steps:
  - apply:
      - apiVersion: v1
        kind: Pod
        metadata: {name: gated}
        spec:
          schedulingGates: [{name: example.com/quota}]
          containers: [{name: app, image: "app:1"}]
      - apiVersion: v1
        kind: Pod
        metadata: {name: foreign}
        spec:
          schedulerName: batch
          containers: [{name: app, image: "app:1"}]
  - expect: {object: pod/gated, status: SchedulingGated, for: 1m}
  - patch: {object: pod/gated, type: merge, with: {spec: {schedulingGates: null}}}
  - expect: {object: pod/gated, ready: true}
  - expect:
      object: pod/foreign
      match: {spec: {nodeName: null}, status: {conditions: null}}
      for: 1m
