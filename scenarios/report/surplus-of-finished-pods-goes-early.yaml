version: 1
description: With too many finished pods, the oldest goes as soon as it is reported.

behaviors:
  - {match: {image: "render:*"}, runs: [{exitAfter: 1s}]}
  - {match: {image: "encode:*"}, runs: [{exitAfter: 8s}]}

controllers:
  - report: {cleanUp: {maxPods: 1}}

steps:
  - apply: [manifests/render.yaml, manifests/encode.yaml]
  - expect: {object: pod/render, absent: true, within: 20s}
  - expect: {sink: {type: succeeded}, count: 2, within: 0s}
  - expect: {object: pod/encode, phase: Succeeded, for: 5s}
