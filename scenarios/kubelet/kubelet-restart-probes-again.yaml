version: 1
description: A kubelet that restarts has lost its probe results, so a probed pod is briefly unready.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: web, image: "web:1", readinessProbe: {httpGet: {port: 80}}}]
  - expect: {object: pod/web, ready: true, for: 10s}
  - stopNode: node-1
  - wait: 5s
  - startNode: node-1
  - expect: {object: pod/web, ready: false, within: 2s}
  - expect: {object: pod/web, ready: true, restarts: 0, within: 2s, for: 1m}
