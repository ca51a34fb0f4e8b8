version: 1
description: A pod that succeeds and is deleted while the sink is down is still reported as a success.

behaviors:
  - {match: {image: "render:*"}, runs: [{exitAfter: 5s}]}

controllers: [report]

faults:
  - {error: 503, kind: sink, name: "*/succeeded", during: 0s..20s}

invariants:
  - never: {sink: {type: failed}}

steps:
  - apply: manifests/render.yaml
  - expect: {object: pod/render, phase: Succeeded}
  - delete: pod/render
  - expect: {sink: {type: succeeded}}
  - expect: {object: pod/render, absent: true}
