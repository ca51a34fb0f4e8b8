version: 1
description: An image name that does not parse is a fault at once, though the start-up stage stays at preparing.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: web, image: "Web_Server:1"}]
  - expect:
      object: pod/web
      startup: {stage: preparing, reason: InvalidImageName}
      diagnosis: {cause: ImageInvalid, fault: configuration, retry: change, confidence: certain}
      for: 10m
