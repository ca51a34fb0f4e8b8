version: 1
description: A failure that does not fit a batch is sent without its payload.

behaviors:
  - {match: {image: "render:*"}, runs: [{oomAfter: 2s}]}

controllers:
  - report: {debug: {minRunTime: 0s}, queue: {maxBatchBytes: 1024}}

steps:
  - apply: manifests/render.yaml
  - expect: {sink: {type: failed, failure: {cause: OOM}, debug: null}}
