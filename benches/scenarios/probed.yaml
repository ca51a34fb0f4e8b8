version: 1
description: A hundred healthy pods with all three probes. The benchmark adds a wait.

steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: shop}
      spec:
        replicas: 100
        selector: {matchLabels: {app: shop}}
        template:
          metadata: {labels: {app: shop}}
          spec:
            containers:
              - name: server
                image: shop:1
                startupProbe: {httpGet: {port: 80}}
                readinessProbe: {httpGet: {port: 80}}
                livenessProbe: {httpGet: {port: 80}}
  - expect: {object: deployment/shop, match: {status: {readyReplicas: 100}}}
