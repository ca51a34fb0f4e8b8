version: 1
description: A backup whose first pod may die still runs as one job.
controllers: [backup]
faults: all
behaviors:
  - {match: {image: "backup:*"}, runs: [{exitAfter: 20s}]}
steps:
  - apply: crd.yaml
  - apply: {apiVersion: example.com/v1, kind: Backup, metadata: {name: nightly}, spec: {image: "backup:1"}}
  - expect: {kind: job, match: {status: {succeeded: 1}}, within: 15m}
invariants:
  - never: {kind: job, count: {min: 2}}
