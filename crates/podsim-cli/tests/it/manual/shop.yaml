version: 1
behaviors: [{match: {image: "cart:*"}, runs: [{oomAfter: 1s}]}]
steps:
  - apply:
      - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: web, namespace: shop}
        spec: {containers: [{name: server, image: "web:1"}]}
      - apiVersion: v1
        kind: Pod
        metadata: {name: cart, namespace: shop}
        spec:
          restartPolicy: Never
          containers: [{name: server, image: "cart:1", resources: {limits: {memory: 32Mi}}}]
