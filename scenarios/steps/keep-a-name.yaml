version: 1
description: A generated pod is named for later steps, and a budget refuses the second eviction.

steps:
  - apply: [manifests/web.yaml, manifests/budget.yaml]
  - expect: {object: deploy/web, match: {status: {availableReplicas: 2}}}
  - expect: {kind: pod, selector: app=web, ready: true, count: 2, as: first}
  - evict: pod/$first
  - evict: {kind: pod, selector: app=web, limit: 1}
    refused: 429
  - expect: {object: pod/$first, absent: true}
  - expect: {kind: pod, ready: true, node: $first.node, count: 2}
