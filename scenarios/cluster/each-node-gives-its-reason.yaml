version: 1
description: A pod that fits nowhere says why for each node, and takes the first that is put right.

nodes:
  - {name: small, cpu: 1, labels: {disk: ssd}}
  - {name: slow}
  - {name: reserved, labels: {disk: ssd}, taints: ["team=a:NoSchedule"]}
  - {name: cordoned, labels: {disk: ssd}}

steps:
  - cordon: cordoned
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: db}
      spec:
        nodeSelector: {disk: ssd}
        containers: [{name: app, image: "app:1", resources: {requests: {cpu: 2}}}]
  - expect:
      object: pod/db
      event: {reason: FailedScheduling, message: "0/4 *Insufficient cpu*selector*taint*unschedulable*"}
  - expect: {object: pod/db, status: Pending, for: 2m}
  - label: {object: node/slow, set: {disk: ssd}}
  - expect: {object: pod/db, ready: true, node: slow, within: 5s}
