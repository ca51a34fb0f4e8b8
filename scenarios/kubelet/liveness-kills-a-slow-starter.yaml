version: 1
description: Without a startup probe, a liveness probe kills a server that is slow to start; with one it comes up.

behaviors:
  - match: {image: "search:*"}
    runs: [{readyAfter: 45s}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: unguarded}
      spec:
        containers: [{name: search, image: "search:1", livenessProbe: {grpc: {port: 9000}}}]
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: guarded}
      spec:
        containers:
          - name: search
            image: "search:1"
            livenessProbe: {grpc: {port: 9000}}
            startupProbe: {grpc: {port: 9000}, failureThreshold: 30}
  - expect: {object: pod/guarded, ready: true, restarts: 0, within: 1m}
  - expect: {object: pod/unguarded, restarts: 2, within: 15s}
