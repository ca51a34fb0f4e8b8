version: 1
description: A budget with maxUnavailable over a Job's pods cannot tell their number, and refuses evictions.

behaviors:
  - match: {labels: {app: batch}}
    runs: [{exitAfter: 1h, onTerm: {exitAfter: 5s}}]

steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: batch}
      spec:
        template:
          metadata: {labels: {app: batch}}
          spec:
            restartPolicy: Never
            containers: [{name: app, image: "app:1"}]
  - expect: {kind: pod, ready: true}
  - apply:
      apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: batch}
      spec: {maxUnavailable: 1, selector: {matchLabels: {app: batch}}}
  - expect:
      object: pdb/batch
      match: {status: {conditions: [{type: DisruptionAllowed, status: "False", reason: SyncFailed}]}}
  - evict: {kind: pod}
    refused: 429
  - patch: {object: pdb/batch, type: merge, with: {spec: {maxUnavailable: null, minAvailable: 0}}}
  - expect: {object: pdb/batch, match: {status: {disruptionsAllowed: 1}}}
  - evict: {kind: pod}
  - expect:
      kind: pod
      count: 1
      match: {status: {conditions: [{type: DisruptionTarget, reason: EvictionByEvictionAPI}]}}
