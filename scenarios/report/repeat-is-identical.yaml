version: 1
description: An outcome that is sent again after a crash is the same to the letter, though its node has changed since.

behaviors:
  - {match: {image: "render:*"}, runs: [{oomAfter: 5s}]}

controllers:
  - report: {debug: {minRunTime: 0s}}

faults:
  - {crash: after, kind: sink, name: "*/failed", nth: 1, down: 5s}

steps:
  - apply: manifests/render.yaml
  - expect: {sink: {type: failed, debug: {trigger: podFailed, node: {unschedulable: false}}}}
  - cordon: node-1
  - expect: {object: pod/render, report: {trigger: podFailed, node: {unschedulable: true}}}
  - expect: {sink: {type: failed, deliveries: 2, debug: {node: {unschedulable: false}}}}
  - expect: {sink: {id: render-1/outcome}, count: 1, for: 3s}
  - uncordon: node-1
