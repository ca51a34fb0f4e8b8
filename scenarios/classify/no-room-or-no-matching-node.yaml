version: 1
description: Of two pending pods, one waits for capacity and the other asks for a node that does not exist.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: big}
      spec:
        containers: [{name: app, image: "app:1", resources: {requests: {cpu: "64"}}}]
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: picky}
      spec:
        nodeSelector: {disk: ssd}
        containers: [{name: app, image: "app:1"}]
  - expect: {kind: pod, count: 2, startup: {stage: scheduling}, diagnosis: {cause: Unschedulable}}
  - expect: {object: pod/big, diagnosis: {fault: infrastructure, retry: wait}}
  - expect: {object: pod/picky, diagnosis: {fault: configuration, retry: change}}
