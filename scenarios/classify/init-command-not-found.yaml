version: 1
description: An init container whose shell cannot find a command is a fault of the spec from its first exit.

behaviors:
  - match: {container: migrate}
    runs: [{exitAfter: 1s, exitCode: 127}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        initContainers: [{name: migrate, image: "migrate:1"}]
        containers: [{name: web, image: "web:1"}]
  - expect:
      object: pod/web
      phase: Pending
      diagnosis: {cause: InitFailed, fault: configuration, retry: change, container: {name: migrate}}
      for: 20s
