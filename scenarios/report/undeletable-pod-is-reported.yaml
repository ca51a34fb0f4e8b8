version: 1
description: A failed pod that has to go before it is reported, and will not, is reported as stuck.

behaviors:
  - {match: {image: "render:*"}, runs: [{exitAfter: 3s, exitCode: 75}]}

controllers:
  - report:
      stuckTerminatingAfter: 5s
      errorCategories:
        categories: [{name: transient, action: Delete, rules: [{onExitCodes: {operator: In, values: [75]}}]}]

steps:
  - apply: manifests/render.yaml
  - patch: {object: pod/render, with: {metadata: {finalizers: [example.com/audit]}}}
  - expect:
      sink:
        type: failed
        failure: {category: internal, subcategory: stuck-terminating}
        debug: {trigger: undeletable, pod: {finalizers: [example.com/audit]}}
  - patch: {object: pod/render, with: {metadata: {$deleteFromPrimitiveList/finalizers: [example.com/audit]}}}
  - expect: {object: pod/render, absent: true}
  - expect: {sink: {id: render-1/outcome}, count: 1, for: 3s}
