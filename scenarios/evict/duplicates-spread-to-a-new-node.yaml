version: 1
description: Two replicas on one node part when a second node joins.

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: RemoveDuplicates}
            plugins: {balance: {enabled: [RemoveDuplicates]}}

steps:
  - apply: manifests/web.yaml
  - expect: {kind: pod, selector: app=web, ready: true, count: 2}
  - addNode: node-2
  - expect: {kind: pod, selector: app=web, node: node-2, count: 1}
  - expect: {kind: event, match: {reason: RemoveDuplicates}, count: 1, for: 5m}
