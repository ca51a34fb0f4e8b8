version: 1
description: A run that is preempted while its start is still being sent is reported in order.

controllers: [report]

faults:
  - {latency: 5s, kind: sink, name: "*/running", nth: 1}

steps:
  - apply: manifests/render.yaml
  - expect: {object: pod/render, phase: Running}
  - wait: 500ms
  - annotate: {object: pod/render, set: {report.podsim/request: preempt}}
  - expect: {sink: {type: preempted, after: [assigned, running]}}
  - expect: {sink: {type: failed, after: [preempted], failure: {subcategory: preempted}, debug: null}}
  - expect: {object: pod/render, absent: true}
  - expect: {sink: {}, count: 4, for: 5s}
