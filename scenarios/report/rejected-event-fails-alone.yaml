version: 1
description: An event that the sink rejects holds up neither its batch nor its run, and a pod stays until its outcome is taken.

behaviors:
  - {match: {container: main}, runs: [{exitAfter: 5s}]}

controllers:
  - report: {cleanUp: {after: 0s}}

faults:
  - {error: 422, kind: sink, name: encode-1/assigned}
  - {error: 413, kind: sink, name: render-1/succeeded, during: 0s..30s}

steps:
  - apply: [manifests/render.yaml, manifests/encode.yaml]
  - expect: {sink: {id: render-1/assigned}, within: 5s}
  - expect: {sink: {run: encode-1, type: succeeded, after: [running]}, within: 20s}
  - expect: {object: pod/encode, absent: true}
  - expect: {object: pod/render, phase: Succeeded, for: 30s}
  - expect: {sink: {run: render-1, type: succeeded}}
  - expect: {object: pod/render, absent: true}
