version: 1
description: A ReplicaSet adopts a pod that it selects, and replaces one whose label is taken away.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: stray, labels: {app: web}}
      spec:
        containers: [{name: main, image: "web:0"}]
  - apply:
      apiVersion: apps/v1
      kind: ReplicaSet
      metadata: {name: web}
      spec:
        replicas: 2
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: main, image: "web:1"}]
  - expect: {object: pod/stray, match: {metadata: {ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}}}
  - expect: {kind: pod, count: 2, ready: true, for: 10s}
  - label: {object: pod/stray, remove: app}
  - expect: {object: pod/stray, ready: true, match: {metadata: {ownerReferences: null}}}
  - expect: {kind: pod, selector: app=web, count: 2, ready: true}
