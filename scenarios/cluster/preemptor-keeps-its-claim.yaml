version: 1
description: The victim's replacement does not get the room that was made for the preemptor.

nodes: [{name: node-1, cpu: 2}]

behaviors:
  - match: {labels: {app: batch}}
    runs: [{onTerm: ignore}]

steps:
  - apply:
      - apiVersion: scheduling.k8s.io/v1
        kind: PriorityClass
        metadata: {name: urgent}
        value: 100
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: batch}
        spec:
          replicas: 1
          selector: {matchLabels: {app: batch}}
          template:
            metadata: {labels: {app: batch}}
            spec:
              containers: [{name: app, image: "app:1", resources: {requests: {cpu: 1}}}]
  - expect: {object: deploy/batch, match: {status: {availableReplicas: 1}}}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: api}
      spec:
        priorityClassName: urgent
        containers: [{name: app, image: "app:1", resources: {requests: {cpu: 2}}}]
  - expect:
      kind: pod
      count: 1
      match: {status: {conditions: [{type: DisruptionTarget, reason: PreemptionByScheduler}]}}
  - expect:
      object: pod/api
      match: {spec: {nodeName: null}, status: {nominatedNodeName: node-1}}
      for: 29s
  - expect: {object: pod/api, ready: true, within: 10s}
  - expect: {kind: pod, selector: app=batch, status: Pending, for: 1m}
