version: 1
description: A pod that loses its label while the reporter is down is released at the next start, and another reporter's pod is not.

controllers: [report]

steps:
  - apply:
      - manifests/render.yaml
      - apiVersion: v1
        kind: Pod
        metadata:
          name: shop
          labels: {team: shop}
          annotations: {report.podsim/selector: team=shop}
          finalizers: [report.podsim/outcome]
        spec: {containers: [{name: main, image: "shop:1"}]}
  - expect: {sink: {type: running}}
  - crash: report
  - label: {object: pod/render, remove: [armada_job_id]}
  - delete: pod/render
  - expect: {object: pod/render, status: Completed, for: 10s}
  - restart: report
  - expect: {object: pod/render, absent: true, within: 10s}
  - expect: {object: pod/shop, match: {metadata: {finalizers: [report.podsim/outcome]}}, for: 10s}
