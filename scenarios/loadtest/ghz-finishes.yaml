version: 1
description: A ghz test finishes, with a warning of the field that ghz does not use.

controllers: [loadtest]
behaviors:
  - {match: {container: ghz}, runs: [{exitAfter: 10s}]}

steps:
  - apply: [../../crates/podsim-loadtest/deploy/crd.yaml, manifests/ghz.yaml]
  - expect: {object: lt/ghz, phase: running}
  - expect:
      object: lt/ghz
      phase: finished
      match: {status: {jobStatus: {succeeded: 2}, warnings: ["spec.envVars: Ghz does not use it"]}}
