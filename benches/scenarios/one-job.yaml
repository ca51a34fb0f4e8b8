version: 1
description: The outcome of one pod is reported, under all faults.

controllers: [report]
faults: all

behaviors:
  - {match: {image: "encode:*"}, runs: [{exitAfter: 1s}]}

steps:
  - apply: ../../scenarios/report/manifests/encode.yaml
  - wait: 5s

invariants:
  - settles: never
