version: 1
description: Pods that outlast their grace period or their deadline on a silent node are left in place, and get the outcome that the node tells on its return.

behaviors:
  - {match: {container: main}, runs: [{exitAfter: 15s}]}

controllers: [report]

invariants:
  - never: {sink: {failure: {category: internal}}}

steps:
  - apply: [manifests/render.yaml, manifests/encode.yaml]
  - expect: {sink: {type: running}, count: 2}
  - stopNode: node-1
  - wait: 20s
  - delete: pod/render
  - patch: {object: pod/encode, with: {spec: {activeDeadlineSeconds: 30}}}
  - expect: {sink: {id: render-1/stuck, type: debugInfo, debug: {trigger: stuckTerminating}}, within: 1m}
  - expect: {sink: {id: encode-1/overdue, type: debugInfo, debug: {trigger: activeDeadlineExceeded}}, within: 1m}
  - expect: {object: pod/render, match: {metadata: {deletionGracePeriodSeconds: 5}}, for: 1m}
  - expect: {object: pod/encode, match: {metadata: {deletionTimestamp: null}}, within: 0s}
  - expect: {sink: {type: failed}, count: 0, within: 0s}
  - startNode: node-1
  - expect: {sink: {run: render-1, type: succeeded}}
  - expect: {sink: {id: encode-1/outcome}}
  - expect: {object: pod/render, absent: true}
