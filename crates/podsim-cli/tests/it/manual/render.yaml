version: 1
behaviors: [{match: {image: "render:*"}, runs: [{oomAfter: 30s}]}]
controllers: []
faults: []
invariants: []
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: render, labels: {app: render}}
      spec:
        restartPolicy: Never
        containers: [{name: main, image: "render:1", resources: {limits: {memory: 32Mi}}}]
