version: 1
description: A sidecar that crashes in a running pod shows as an init error, and is diagnosed as a sidecar's.

behaviors:
  - match: {container: proxy}
    runs:
      - {exitAfter: 1m, exitCode: 1}
      - {}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        initContainers: [{name: proxy, image: "proxy:1", restartPolicy: Always}]
        containers: [{name: web, image: "web:1"}]
  - expect: {object: pod/web, ready: true}
  - expect:
      object: pod/web
      phase: Running
      status: "Init:Error"
      diagnosis: {cause: SidecarFailed, retry: wait, container: {name: proxy, role: sidecar}}
  - expect: {object: pod/web, restarts: 1, diagnosis: {state: ready}}
