version: 1
description: Two pods show the same status; one needs another image, the other only time.

behaviors:
  - match: {image: "typo:*"}
    pull: {fails: notFound}
  - match: {image: "remote:*"}
    pull: {fails: unreachable, times: 2}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: typo}
      spec:
        containers: [{name: app, image: "typo:1"}]
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: remote}
      spec:
        containers: [{name: app, image: "remote:1"}]
  - expect: {kind: pod, count: 2, status: ErrImagePull, diagnosis: {cause: ImagePullFailed}}
  - expect: {object: pod/remote, diagnosis: {fault: infrastructure, retry: wait}}
  - expect: {object: pod/typo, status: ImagePullBackOff, diagnosis: {fault: configuration, retry: change}}
  - expect: {object: pod/remote, diagnosis: {state: ready}}
