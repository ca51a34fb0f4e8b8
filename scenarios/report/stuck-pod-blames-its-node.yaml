version: 1
description: A pod that a silent node never started and does not let go is that node's fault, not that of the reporter's finalizer.

behaviors:
  - {match: {image: "render:*"}, pull: {takes: 1m}}

controllers:
  - report: {stuckTerminatingAfter: 90s, killAfter: 90s}

steps:
  - apply: manifests/render.yaml
  - expect: {sink: {type: assigned}}
  - stopNode: node-1
  - delete: pod/render
  - expect: {sink: {type: failed, failure: {subcategory: stuck-terminating, diagnosis: {cause: StuckTerminating, fault: infrastructure}}}}
  - expect: {object: pod/render, absent: true}
