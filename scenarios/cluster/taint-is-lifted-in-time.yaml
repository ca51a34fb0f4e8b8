version: 1
description: A NoExecute taint evicts each pod when its toleration ends, unless it is lifted first.

steps:
  - apply:
      - apiVersion: v1
        kind: Pod
        metadata: {name: plain}
        spec:
          containers: [{name: app, image: "app:1"}]
      - apiVersion: v1
        kind: Pod
        metadata: {name: brief}
        spec:
          tolerations: [{key: repair, operator: Exists, effect: NoExecute, tolerationSeconds: 20}]
          containers: [{name: app, image: "app:1"}]
      - apiVersion: v1
        kind: Pod
        metadata: {name: patient}
        spec:
          tolerations: [{key: repair, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
          containers: [{name: app, image: "app:1"}]
  - expect: {kind: pod, ready: true, count: 3}
  - taint: {node: node-1, add: "repair=disk:NoExecute"}
  - expect:
      object: pod/plain
      match: {status: {conditions: [{type: DisruptionTarget, reason: DeletionByTaintManager}]}}
      within: 1s
  - expect: {object: pod/brief, status: Running, for: 19s}
  - expect: {object: pod/brief, absent: true, within: 5s}
  - taint: {node: node-1, remove: repair}
  - expect: {object: pod/patient, event: {reason: TaintManagerEviction, message: "Cancelling*"}}
  - expect: {object: pod/patient, status: Running, for: 5m}
