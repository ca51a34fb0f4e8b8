version: 1
description: On a silent node, a deleted pod fails as stuck, another at its deadline, and both are forced out.

controllers:
  - report: {stuckTerminatingAfter: 5s, killAfter: 5s}

steps:
  - apply: [manifests/render.yaml, manifests/encode.yaml]
  - expect: {sink: {type: running}, count: 2}
  - stopNode: node-1
  - delete: pod/render
  - patch: {object: pod/encode, with: {spec: {activeDeadlineSeconds: 10}}}
  - expect: {sink: {run: render-1, failure: {subcategory: stuck-terminating}, debug: {trigger: stuckTerminating}}, within: 15s}
  - expect: {sink: {run: encode-1, failure: {subcategory: active-deadline}, debug: {trigger: activeDeadlineExceeded}}, within: 15s}
  - expect: {kind: pod, absent: true}
