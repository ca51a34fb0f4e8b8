version: 1
nodes: [{name: node, count: 3}]
behaviors: []
controllers: []
faults: []
invariants: []
steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 3
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: web, image: "web:1", volumeMounts: [{name: scratch, mountPath: /tmp}]}]
            volumes: [{name: scratch, emptyDir: {}}]
  - expect: {kind: pod, selector: app=web, ready: true, count: 3}
