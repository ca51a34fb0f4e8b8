version: 1
description: A Locust test is finished when both its Jobs are, with the settings on its pods.

nodes:
  - {name: usual}
  - {name: load, labels: {pool: load}, taints: ["load=only:NoSchedule"]}
controllers:
  - loadtest:
      namespaceAnnotations: ["team:ops"]
      podAnnotations: ["team:shop"]
      nodeSelectors: ["pool:load"]
      tolerations: ["load:only:Equal:NoSchedule"]
behaviors:
  - {match: {pod: "locust-master-*"}, runs: [{exitAfter: 30s}]}
  - {match: {container: locust}, runs: [{exitAfter: 35s}]}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/locust.yaml]
  - expect: {kind: pod, namespace: locust, node: load, match: {metadata: {annotations: {team: shop}}}, count: 3}
  - expect: {object: namespace/locust, match: {metadata: {annotations: {team: ops}}}}
  - expect: {object: job/locust-master, namespace: locust, status: Complete}
  - expect: {object: lt/locust, phase: running, for: 3s}
  - expect: {object: lt/locust, phase: finished}
