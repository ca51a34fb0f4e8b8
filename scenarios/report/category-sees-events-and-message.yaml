version: 1
description: An ordinary failure is sorted by its pod's events and by its message, and its pod is kept.

behaviors:
  - {match: {image: "render:*"}, pull: {fails: unreachable, times: 1}, runs: [{exitAfter: 1s, exitCode: 1}]}
  - {match: {image: "encode:*"}, runs: [{exitAfter: 1s, exitCode: 1, terminationMessage: no licence}]}

controllers:
  - report:
      errorCategories:
        categories:
          - {name: registry, rules: [{onPodEvents: {regexp: Failed to pull, type: Warning}, subcategory: flaky}]}
          - {name: licence, rules: [{onPodError: {pattern: no licence}, hint: Ask for a seat.}]}

steps:
  - apply: [manifests/render.yaml, manifests/encode.yaml]
  - expect: {sink: {run: encode-1, failure: {category: licence, message: "Container main exited with code 1: Error: no licence\n\nAsk for a seat."}}}
  - expect: {sink: {run: render-1, failure: {category: registry, subcategory: flaky}}}
  - expect: {kind: pod, phase: Failed, count: 2, for: 5s}
