version: 1
description: A pod that keeps passing its memory limit is out of memory, also while kubectl shows only the back-off.

behaviors:
  - match: {image: "cache:*"}
    runs: [{oomAfter: 5s, readyAfter: 1m}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: cache}
      spec:
        containers:
          - name: cache
            image: "cache:1"
            resources: {limits: {memory: 64Mi}}
            readinessProbe: {tcpSocket: {port: 6379}}
  - expect: {object: pod/cache, status: OOMKilled, diagnosis: {cause: OutOfMemory}}
  - expect:
      object: pod/cache
      status: CrashLoopBackOff
      diagnosis: {state: degraded, cause: OutOfMemory, fault: workload, retry: change}
  - expect: {object: pod/cache, diagnosis: {cause: OutOfMemory}, for: 30s}
