version: 1
description: Only an event shows that a container which exits 0 was killed by its liveness probe.

behaviors:
  - match: {image: "web:*"}
    runs: [{failing: {liveness: [0s..], readiness: [0s..]}}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - name: web
            image: "web:1"
            livenessProbe: {httpGet: {port: 80}}
            readinessProbe: {httpGet: {port: 80}}
  - expect:
      object: pod/web
      match: {status: {containerStatuses: [{name: web, lastState: {terminated: {exitCode: 0}}}]}}
      diagnosis: {cause: ProbeFailed, fault: workload, confidence: inferred}
  - expect: {object: pod/web, status: CrashLoopBackOff, diagnosis: {cause: ProbeFailed}}
