version: 1
description: A namespace loses its pods first, and stays for as long as a finalizer holds anything in it.

namespace: shop

behaviors:
  - match: {pod: web}
    runs: [{onTerm: {exitAfter: 20s}}]

steps:
  - apply:
      - apiVersion: v1
        kind: Pod
        metadata: {name: web}
        spec:
          containers: [{name: app, image: "app:1"}]
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: plain}
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: held, finalizers: [example.com/backup]}
  - expect: {object: pod/web, ready: true}
  - delete: namespace/shop
  - expect: {object: configmap/plain, absent: false, for: 25s}
  - expect: {object: configmap/plain, absent: true, within: 30s}
  - expect:
      object: namespace/shop
      match: {status: {conditions: [{type: NamespaceFinalizersRemaining, status: "True"}]}}
      for: 1m
  - patch: {object: configmap/held, type: merge, with: {metadata: {finalizers: null}}}
  - expect: {object: namespace/shop, absent: true, within: 10s}
