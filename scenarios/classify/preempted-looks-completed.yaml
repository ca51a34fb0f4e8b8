version: 1
description: A preempted pod that exits 0 on SIGTERM shows as completed, though its work was cut short.

steps:
  - apply: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: batch}
      spec:
        restartPolicy: Never
        containers: [{name: app, image: "batch:1", resources: {requests: {cpu: "3"}}}]
  - expect: {object: pod/batch, diagnosis: {state: ready}}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: urgent}
      spec:
        priorityClassName: urgent
        containers: [{name: app, image: "urgent:1", resources: {requests: {cpu: "3"}}}]
  - expect:
      object: pod/batch
      status: Completed
      diagnosis: {state: succeeded, cause: Preempted, fault: disruption, retry: replace}
  - expect: {object: pod/urgent, diagnosis: {state: ready}}
