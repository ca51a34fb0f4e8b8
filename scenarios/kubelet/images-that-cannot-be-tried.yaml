version: 1
description: A malformed image name and an absent image under the pull policy Never fail without a pull.

behaviors:
  - match: {image: "local-build:*"}
    pull: {}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: upper-case}
      spec:
        containers: [{name: app, image: "Shop:1"}]
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: not-loaded}
      spec:
        containers: [{name: app, image: "local-build:dev", imagePullPolicy: Never}]
  - expect: {object: pod/upper-case, status: InvalidImageName, for: 15s}
  - expect: {object: pod/not-loaded, status: ErrImageNeverPull, within: 1s}
