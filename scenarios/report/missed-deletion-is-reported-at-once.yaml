version: 1
description: A pod that is missing from a fresh list is reported then, with its last known state.

controllers:
  - report: {holdPods: false}

faults:
  - {dropWatch: 410, kind: pod, during: 8s.., nth: 1, down: 5s}

steps:
  - apply: manifests/render.yaml
  - expect: {sink: {type: running}}
  - wait: {until: 10s}
  - delete: {object: pod/render, force: true}
  - expect:
      sink:
        type: failed
        failure: {subcategory: pod-missing}
        debug: {trigger: externallyDeleted, pod: {phase: Running}, node: {exists: true}}
      within: 15s
