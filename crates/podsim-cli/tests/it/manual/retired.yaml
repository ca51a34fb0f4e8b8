version: 1
steps:
  - apply:
      - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
      - apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: web, namespace: shop}
        spec:
          replicas: 2
          podManagementPolicy: Parallel
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: web, image: "web:1"}]}
      - apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata: {name: web, namespace: shop}
        spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
  - expect: {kind: pod, namespace: shop, node: node-1, count: 2}
  - addNode: node-2
  - patch: {object: node/node-1, type: merge, with: {spec: {taints: [{key: retired, effect: NoSchedule}]}}}
