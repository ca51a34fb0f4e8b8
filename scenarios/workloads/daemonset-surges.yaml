version: 1
description: With maxSurge the new daemon is available before the old one is deleted.

nodes: [{name: node, count: 2}]

invariants:
  - always: {kind: pod, count: {max: 3}, match: {metadata: {deletionTimestamp: null}}}

steps:
  - apply:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        minReadySeconds: 5
        updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec:
            containers: [{name: main, image: "agent:1"}]
  - expect: {object: ds/agent, match: {status: {numberAvailable: 2}}}
  - setImage: {object: ds/agent, image: "agent:2"}
  - expect: {object: ds/agent, match: {status: {numberAvailable: 2}}, within: 0s, for: 30s}
  - expect: {kind: pod, ready: true, match: {spec: {containers: [{name: main, image: "agent:2"}]}}, within: 0s}
