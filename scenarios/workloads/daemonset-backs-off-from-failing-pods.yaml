version: 1
description: Daemons that the kubelet rejects are replaced ever more slowly.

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
            nodeName: node-1
            containers: [{name: main, image: "agent:1", resources: {requests: {cpu: "100"}}}]
  - expect: {object: ds/agent, event: {reason: FailedDaemonPod, message: "Found failed daemon pod * on node node-1, *"}}
  # From that one on, pods are deleted after 1, 3, 7 and 15 seconds.
  - wait: 8s
  - expect: {kind: pod, phase: Failed, as: fifth, within: 0s, for: 6s}
  - expect: {object: pod/$fifth, absent: true, within: 2s}
