version: 1
description: A server that hangs after a week is restarted, and the week costs nothing to simulate.

behaviors:
  - match: {image: "api:*"}
    runs:
      - {failing: {liveness: [168h..]}, onTerm: ignore}
      - {}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: api}
      spec:
        containers:
          - name: api
            image: "api:1"
            livenessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, terminationGracePeriodSeconds: 5}
  - expect: {object: pod/api, ready: true, restarts: 0, for: 168h}
  - expect: {object: pod/api, restarts: 1, event: {reason: Killing, message: "*failed liveness probe*"}, within: 10s}
