version: 1
description: Labels, annotations and the three kinds of patch change a running pod.
namespace: shop

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web, labels: {app: web, track: canary}}
      spec:
        containers: [{name: web, image: "web:1"}, {name: proxy, image: "proxy:1"}]
  - expect: {object: pod/web, ready: true}
  - wait: {until: 10s}
  - label: {object: pod/web, set: {tier: front}, remove: track}
  - annotate: {kind: pod, selector: tier=front, set: {example.com/owner: ops}}
  - expect: {kind: pod, selector: "tier=front,!track", match: {metadata: {annotations: {example.com/owner: ops}}}}
  - wait: {until: 20s}
  - patch: {object: pod/web, with: {spec: {containers: [{name: proxy, image: "proxy:2"}]}}}
  - expect: {object: pod/web, restarts: 1, match: {spec: {containers: [{name: web, image: "web:1"}]}}}
  - wait: {until: 30s}
  - patch: {object: pod/web, type: json, with: [{op: replace, path: /metadata/labels/tier, value: back}]}
  - patch: {object: pod/web, type: merge, with: {spec: {restartPolicy: Never}}}
    refused: 422
  - expect: {kind: pod, namespace: "*", selector: tier=back, count: 1}
  - expect: {kind: pod, namespace: default, absent: true}
