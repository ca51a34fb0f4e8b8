version: 1
description: The pod of a long Job stays for five minutes after it fails, on a cluster of one node.

controllers:
  - evict:
      policy:
        apiVersion: descheduler/v1alpha2
        kind: DeschedulerPolicy
        profiles:
          - pluginConfig:
              - {name: RemoveFailedPods, args: {minPodLifetimeSeconds: 0, minSecondsSinceFailure: 300}}
            plugins: {deschedule: {enabled: [RemoveFailedPods]}}

behaviors:
  - {match: {image: "import:*"}, runs: [{exitAfter: 10m, exitCode: 1}]}

steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: import}
      spec:
        backoffLimit: 0
        template: {spec: {restartPolicy: Never, containers: [{name: main, image: "import:1"}]}}
  - expect: {kind: pod, phase: Failed, within: 11m, for: 4m50s}
  - expect: {kind: pod, absent: true}
