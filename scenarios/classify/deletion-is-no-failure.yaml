version: 1
description: A pod that has to be killed after its deletion ends as failed, and nobody is blamed.

behaviors:
  - match: {image: "web:*"}
    runs: [{onTerm: ignore}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: web, image: "web:1"}]
  - expect: {object: pod/web, ready: true}
  - delete: pod/web
  - expect: {object: pod/web, startup: {stage: creating}, diagnosis: {state: terminating, cause: Deleting}}
  - expect: {object: pod/web, status: Error, diagnosis: {state: failed, cause: Deleting, fault: none}}
  - expect: {object: pod/web, absent: true}
