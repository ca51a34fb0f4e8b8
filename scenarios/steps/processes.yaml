version: 1
description: A probe is broken and mended, and a process is stopped from inside and killed from outside.

behaviors:
  - match: {container: web}
    runs:
      - {logs: ["listening on :80"], onTerm: {exitAfter: 2s, exitCode: 143}}
      - {logs: ["recovering the journal"]}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - name: web
            image: "web:1"
            readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 2}
  - expect: {object: pod/web, ready: true, logs: "listening on *", health: {status: Healthy}}
  - failProbe: {object: pod/web, probe: readiness}
  - expect: {object: pod/web, ready: false, event: {reason: Unhealthy, message: "Readiness probe*"}}
  # No write comes when this threshold passes.
  - expect: {object: pod/web, diagnosis: {cause: NotReady}}
  - passProbe: {object: pod/web, probe: readiness}
  - expect: {object: pod/web, ready: true}
  - exec: {object: pod/web, command: kill 1}
  - expect: {object: pod/web, restarts: 1, ready: true, logs: {line: "listening*", previous: true}}
  - kill: pod/web
  - expect:
      object: pod/web
      restarts: {min: 2}
      match: {status: {containerStatuses: [{name: web, lastState: {terminated: {exitCode: 137}}}]}}

invariants:
  - always: {object: pod/web, restarts: {max: 2}}
