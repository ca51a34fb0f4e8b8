version: 1
description: A failing readiness probe becomes a fault after two minutes, and a crash long before is not held against it.

behaviors:
  - match: {image: "web:*"}
    runs:
      - {exitAfter: 5s, exitCode: 1}
      - {failing: {readiness: [1h..1h5m]}}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - {name: web, image: "web:1", readinessProbe: {httpGet: {port: 80}}}
  - expect: {object: pod/web, restarts: 1, diagnosis: {state: ready}}
  - wait: {until: 1h}
  - expect: {object: pod/web, ready: false, diagnosis: {state: progressing, fault: none}, for: 90s}
  - expect:
      object: pod/web
      status: Running
      diagnosis: {state: degraded, cause: NotReady, fault: workload, confidence: inferred}
      within: 1m
  - expect: {object: pod/web, diagnosis: {state: ready}}
