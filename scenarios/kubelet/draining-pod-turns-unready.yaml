version: 1
description: A terminating pod is still probed for readiness, so it can leave its Service while its preStop hook sleeps.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - name: web
            image: "web:1"
            readinessProbe: {httpGet: {port: 80}, periodSeconds: 2}
            lifecycle: {preStop: {sleep: {seconds: 15}}}
  - expect: {object: pod/web, ready: true, for: 5s}
  - delete: pod/web
  - failProbe: {object: pod/web, probe: readiness}
  - expect: {object: pod/web, status: Terminating, ready: false, within: 7s, for: 8s}
  - expect: {object: pod/web, absent: true, within: 5s}
