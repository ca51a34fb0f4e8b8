version: 1
description: A sidecar that crashes is restarted even under Never, and is stopped when the app is done.

behaviors:
  - match: {container: shipper}
    runs:
      - {exitAfter: 10s, exitCode: 1}
      - {onTerm: {exitAfter: 2s, exitCode: 143}}
  - match: {container: render}
    runs: [{exitAfter: 30s}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: render}
      spec:
        restartPolicy: Never
        initContainers: [{name: shipper, image: "shipper:1", restartPolicy: Always}]
        containers: [{name: render, image: "render:1"}]
  - expect: {object: pod/render, phase: Running, ready: true, restarts: 1}
  - expect:
      object: pod/render
      phase: Succeeded
      match: {status: {initContainerStatuses: [{name: shipper, state: {terminated: {exitCode: 143}}}]}}
