version: 1
description: A drain waits on a budget until there is another node for the pods.

steps:
  - apply: [manifests/web.yaml, manifests/budget.yaml]
  - expect: {kind: pod, ready: true, count: 2}
  - drain: {node: node-1, within: 20s}
    refused: 429
  - expect: {object: node/node-1, status: "Ready,SchedulingDisabled"}
  - addNode: {name: node-2, cpu: 2, labels: {pool: spare}}
  - drain: node-1
  - expect: {kind: pod, node: node-1, count: 0, within: 0s}
  - expect: {kind: pod, ready: true, node: node-2, count: 2}
  - uncordon: node-1
  - expect: {kind: node, status: Ready}

invariants:
  - stays: {kind: pod, ready: true, count: {min: 1}}
