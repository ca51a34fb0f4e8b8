version: 1
description: An idle pod that stays unready is replaced after five minutes.

controllers: [recycle]

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml]
  - patch: {object: pool/pool, type: merge, with: {spec: {template: {spec: {containers: [{name: main, image: "shell:1", readinessProbe: {tcpSocket: {port: 80}}}]}}}}}
  - expect: {kind: pod, ready: true, as: sick}
  - failProbe: {object: pod/$sick, probe: readiness}
  - expect: {object: pod/$sick, ready: false}
  - expect: {object: pod/$sick, status: Running, for: 299s}
  - expect: {object: pod/$sick, absent: true, within: 10s}
  - expect: {object: pool/pool, match: {status: {total: 1, available: 1}}}
