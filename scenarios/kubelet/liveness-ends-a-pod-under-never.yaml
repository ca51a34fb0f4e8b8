version: 1
description: Under Never a failed liveness probe ends the pod, and the exit code decides its phase.

behaviors:
  - match: {pod: crawl}
    runs: [{onTerm: {exitCode: 143}}]

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: crawl}
      spec:
        restartPolicy: Never
        containers: [{name: crawl, image: "crawl:1", livenessProbe: {exec: {command: [check]}}}]
  - expect: {object: pod/crawl, ready: true, for: 1m}
  - failProbe: {object: pod/crawl, probe: liveness}
  - expect: {object: pod/crawl, phase: Failed, restarts: 0, within: 35s}
