version: 1
description: A pod whose containers are ready is not Ready until its gate's condition is true.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        readinessGates: [{conditionType: example.com/in-balancer}]
        containers: [{name: web, image: "web:1"}]
  - expect:
      object: pod/web
      match: {status: {conditions: [{type: ContainersReady, status: "True"}, {type: Ready, reason: ReadinessGatesNotReady}]}}
      for: 1m
  - patch: {object: pod/web, subresource: status, with: {status: {conditions: [{type: example.com/in-balancer, status: "True"}]}}}
  - expect: {object: pod/web, ready: true, within: 1s}
