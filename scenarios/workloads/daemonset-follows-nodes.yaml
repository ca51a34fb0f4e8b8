version: 1
description: A daemon runs on each selected node, cordoned or not, and leaves one that no longer suits it.

nodes:
  - {name: worker, count: 3, labels: {pool: work}}
  - {name: other}

steps:
  - cordon: worker-2
  - taint: {node: worker-3, add: "reserved=yes:NoSchedule"}
  - apply:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec:
            nodeSelector: {pool: work}
            containers: [{name: main, image: "agent:1"}]
  - expect: {object: ds/agent, match: {status: {desiredNumberScheduled: 2, numberReady: 2}}}
  - expect: {kind: pod, node: worker-2, count: 1}
  - label: {object: node/other, set: {pool: work}}
  - expect: {kind: pod, node: other, ready: true, count: 1}
  # NoSchedule spares a pod that is there, though it now counts as misplaced.
  - taint: {node: worker-1, add: "reserved=yes:NoSchedule"}
  # Kubernetes 1.34 recounts only when something else wakes its controller.
  - annotate: {object: ds/agent, set: {example.com/recount: "1"}}
  - expect: {object: ds/agent, match: {status: {desiredNumberScheduled: 2, numberMisscheduled: 1}}, for: 1m}
  - label: {object: node/worker-1, remove: pool}
  - expect: {kind: pod, node: worker-1, count: 0}
  - expect: {object: ds/agent, match: {status: {numberReady: 2, numberMisscheduled: 0}}}
