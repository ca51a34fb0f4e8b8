version: 1
description: Scaling down takes a pod that is not ready, then the cheapest, whatever their age.

steps:
  - apply:
      apiVersion: apps/v1
      kind: ReplicaSet
      metadata: {name: web}
      spec:
        replicas: 1
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: main, image: "web:1"}]
  - expect: {kind: pod, ready: true, as: oldest}
  - label: {object: pod/$oldest, set: {seen: "yes"}}
  - annotate: {object: pod/$oldest, set: {controller.kubernetes.io/pod-deletion-cost: "-1"}}
  - wait: 1m
  - scale: {object: rs/web, replicas: 2}
  - expect: {kind: pod, selector: "!seen", ready: true, as: younger}
  - cordon: node-1
  - scale: {object: rs/web, replicas: 3}
  - expect: {kind: pod, phase: Pending, count: 1}
  - scale: {object: rs/web, replicas: 2}
  - expect: {kind: pod, phase: Pending, count: 0}
  - expect: {kind: pod, ready: true, count: 2, for: 10s}
  - scale: {object: rs/web, replicas: 1}
  - expect: {object: pod/$oldest, absent: true}
  - expect: {object: pod/$younger, ready: true, for: 10s}
