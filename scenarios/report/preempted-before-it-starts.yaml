version: 1
description: A run that is preempted during its pull fails with a payload.

behaviors:
  - {match: {image: "render:*"}, pull: {takes: 10s}}

controllers: [report]

steps:
  - apply: manifests/render.yaml
  - expect: {sink: {type: assigned}}
  - annotate: {object: pod/render, set: {report.podsim/request: preempt}}
  - expect: {sink: {type: failed, after: [preempted], debug: {trigger: preempted}}}
  - expect: {object: pod/render, absent: true}
  - expect: {sink: {type: running}, count: 0, within: 0s}
