version: 1
description: A batch whose answer is lost is sent again as it was, and no later batch brings its events back.

behaviors:
  - {match: {container: main}, runs: [{exitAfter: 8s}]}

controllers: [report]

faults:
  - {lostAnswer: true, kind: sink, nth: 1}

steps:
  - apply: [manifests/render.yaml, manifests/encode.yaml]
  - expect: {sink: {type: succeeded, deliveries: 1}, count: 2}
  - expect: {sink: {type: assigned, deliveries: 2}, count: 2}
  - expect: {sink: {}, count: 6, for: 5s}
