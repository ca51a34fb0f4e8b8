version: 1
description: A rollout to a missing image is undone, and the Deployment is scaled down.

behaviors:
  - match: {image: "web:2"}
    pull: {fails: notFound}

steps:
  - apply: manifests/web.yaml
  - expect: {object: deploy/web, match: {status: {availableReplicas: 2}}}
  - undo: deploy/web  # There is no earlier revision yet.
    refused: true
  - setImage: {object: deploy/web, image: "web:2"}
  - expect: {kind: pod, status: ErrImagePull, diagnosis: {cause: ImagePullFailed}, count: 1}
  - undo: deploy/web
  - expect: {kind: pod, ready: true, match: {spec: {containers: [{image: "web:1"}]}}}
  - scale: {object: deploy/web, replicas: 1}
  - expect: {kind: pod, count: 1, for: 10s}

invariants:
  - stays: {kind: pod, ready: true, count: {min: 1}}
  - never: {kind: pod, count: {min: 4}}
