# The two kinds, with the fields that the pool controller reads.
# A cluster that has OpenSandbox's own definitions should keep those.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.sandbox.opensandbox.io}
spec:
  group: sandbox.opensandbox.io
  scope: Namespaced
  names: {kind: Pool, plural: pools, singular: pool}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: TOTAL, type: integer, jsonPath: .status.total}
        - {name: ALLOCATED, type: integer, jsonPath: .status.allocated}
        - {name: AVAILABLE, type: integer, jsonPath: .status.available}
        - {name: UPDATED, type: integer, jsonPath: .status.updated}
        - {name: AGE, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [capacitySpec]
              properties:
                template: {type: object, x-kubernetes-preserve-unknown-fields: true}
                capacitySpec:
                  type: object
                  required: [bufferMin, bufferMax, poolMin, poolMax]
                  properties:
                    bufferMin: {type: integer, format: int32, minimum: 0}
                    bufferMax: {type: integer, format: int32, minimum: 0}
                    poolMin: {type: integer, format: int32, minimum: 0}
                    poolMax: {type: integer, format: int32, minimum: 0}
                scaleStrategy:
                  type: object
                  properties:
                    maxUnavailable: {x-kubernetes-int-or-string: true}
                updateStrategy:
                  type: object
                  properties:
                    maxUnavailable: {x-kubernetes-int-or-string: true}
                recycleStrategy:
                  type: object
                  properties:
                    type:
                      type: string
                      description: Delete, Restart, Noop, or a strategy that the controller was given.
            status:
              type: object
              properties:
                revision: {type: string}
                total: {type: integer, format: int32}
                allocated: {type: integer, format: int32}
                available: {type: integer, format: int32}
                updated: {type: integer, format: int32}
                observedGeneration: {type: integer, format: int64}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: batchsandboxes.sandbox.opensandbox.io}
spec:
  group: sandbox.opensandbox.io
  scope: Namespaced
  names: {kind: BatchSandbox, plural: batchsandboxes, singular: batchsandbox, shortNames: [bsbx]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                poolRef: {type: string}
                replicas: {type: integer, format: int32, minimum: 0, default: 1}
                expireTime: {type: string, format: date-time}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
