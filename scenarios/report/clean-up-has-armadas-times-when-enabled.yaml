version: 1
description: With the clean-up enabled, a pod goes three minutes after its success, and ten after its failure.

behaviors:
  - {match: {image: "render:*"}, runs: [{exitAfter: 1s}]}
  - {match: {image: "encode:*"}, runs: [{exitAfter: 1s, exitCode: 1}]}

controllers:
  - report: {cleanUp: {enabled: true}}

steps:
  - apply: [manifests/render.yaml, manifests/encode.yaml]
  - expect: {kind: pod, count: 2, for: 3m}
  - expect: {object: pod/render, absent: true, within: 15s}
  - expect: {object: pod/encode, phase: Failed, for: 400s}
  - expect: {object: pod/encode, absent: true, within: 40s}
