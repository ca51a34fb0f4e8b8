version: 1
description: A program that does its work and exits is in a crash loop if its restart policy is Always.

behaviors:
  - match: {image: "script:*"}
    runs: [{exitAfter: 2s}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: script}
      spec:
        containers: [{name: script, image: "script:1"}]
  - expect: {object: pod/script, status: Completed, restarts: 0, diagnosis: {fault: none}}
  - expect: {object: pod/script, status: Completed, restarts: 1, diagnosis: {cause: ExitsImmediately}}
  - expect:
      object: pod/script
      status: CrashLoopBackOff
      diagnosis: {cause: ExitsImmediately, fault: configuration, retry: change, confidence: certain}
