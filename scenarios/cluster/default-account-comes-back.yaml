version: 1
description: A namespace gets its ServiceAccount and its root certificate's ConfigMap, again if they are deleted.

steps:
  - delete: serviceaccount/default
  - delete: configmap/kube-root-ca.crt
  - expect: {object: serviceaccount/default, absent: false}
  - expect: {object: configmap/kube-root-ca.crt, absent: false}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: app, image: "app:1"}]
  - expect: {object: pod/web, ready: true}
