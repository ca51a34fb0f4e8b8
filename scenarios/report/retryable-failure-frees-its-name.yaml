version: 1
description: A pod that its node refuses is gone before its lease is returned, and one whose category says so before it fails.

behaviors:
  - {match: {image: "encode:*"}, runs: [{exitAfter: 1s, exitCode: 75}]}

controllers:
  - report:
      failedChecks: {podStatuses: [{reason: OutOfcpu, regexp: enough resource}]}
      errorCategories:
        defaultCategory: other
        categories:
          # A real kubelet may give 137 to the containers of a pod that it refuses.
          - {name: network, action: Delete, rules: [{containerName: main, onExitCodes: {operator: NotIn, values: [1, 2, 137]}}]}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata:
        name: render
        labels: {armada_job_id: render, armada_job_run_id: render-1}
      spec:
        restartPolicy: Never
        nodeName: node-1
        containers: [{name: main, image: "render:1", resources: {requests: {cpu: "500"}}}]
  - expect: {sink: {type: leaseReturned, failure: {category: other, runAttempted: true}}}
  - expect: {kind: pod, absent: true, within: 0s}
  - apply: manifests/encode.yaml
  - expect: {sink: {type: failed, failure: {category: network}, debug: {trigger: podFailed}}}
  - expect: {kind: pod, absent: true, within: 0s}
