version: 1
description: A rollout takes one daemon down at a time, so a missing image costs one node until it is undone.

nodes: [{name: node, count: 3}]

behaviors:
  - match: {image: "agent:3"}
    pull: {fails: notFound}

steps:
  - apply:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec:
            containers: [{name: main, image: "agent:1"}]
  - expect: {object: ds/agent, match: {status: {numberAvailable: 3}}}
  - setImage: {object: ds/agent, image: "agent:2"}
  - expect: {kind: pod, ready: true, count: {min: 2}, within: 0s, for: 30s}
  - expect: {object: ds/agent, match: {status: {numberAvailable: 3, updatedNumberScheduled: 3}}, within: 0s}
  - setImage: {object: ds/agent, image: "agent:3"}
  - expect: {object: ds/agent, match: {status: {numberAvailable: 2, updatedNumberScheduled: 1}}, for: 30s}
  - undo: ds/agent
  - expect: {kind: pod, count: 3, ready: true, match: {spec: {containers: [{name: main, image: "agent:2"}]}}}
