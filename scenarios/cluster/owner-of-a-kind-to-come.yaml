version: 1
description: A reference to an unknown kind protects an object until the kind is defined, and the owner is seen to be missing.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata:
        name: part
        ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: gone, uid: "1"}]
      spec:
        containers: [{name: app, image: "app:1"}]
  - expect: {object: pod/part, ready: true, for: 10m}
  - apply:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: widgets.example.com}
      spec:
        group: example.com
        scope: Namespaced
        names: {kind: Widget, plural: widgets}
        versions:
          - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
  - expect: {object: pod/part, absent: true, within: 1m}
