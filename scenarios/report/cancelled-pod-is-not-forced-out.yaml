version: 1
description: A request to cancel deletes a pod, and leaves it to its node to say when it has stopped.

controllers: [report]

steps:
  - apply: manifests/render.yaml
  - expect: {sink: {type: running}}
  - stopNode: node-1
  - annotate: {object: pod/render, set: {report.podsim/request: cancel}}
  - expect: {sink: {id: render-1/stuck}, within: 1m}
  - expect: {object: pod/render, match: {metadata: {deletionGracePeriodSeconds: 5}}, for: 1m}
  - startNode: node-1
  - expect: {object: pod/render, absent: true}
  - expect: {sink: {id: render-1/outcome}, count: 0, for: 10s}
