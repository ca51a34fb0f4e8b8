version: 1
description: Two sandboxes each get a pod from a pool.
seed: 15
controllers:
- recycle
outlastFaults: true
faultsMayMiss: true
faults:
- {lostAnswer: true, controller: recycle, verb: patch, kind: batchsandboxes.sandbox.opensandbox.io, name: a, nth: 1}
steps:
- apply:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: pools.sandbox.opensandbox.io
    spec:
      group: sandbox.opensandbox.io
      names:
        kind: Pool
        plural: pools
        singular: pool
      scope: Namespaced
      versions:
      - additionalPrinterColumns:
        - jsonPath: .status.total
          name: TOTAL
          type: integer
        - jsonPath: .status.allocated
          name: ALLOCATED
          type: integer
        - jsonPath: .status.available
          name: AVAILABLE
          type: integer
        - jsonPath: .status.updated
          name: UPDATED
          type: integer
        - jsonPath: .metadata.creationTimestamp
          name: AGE
          type: date
        name: v1alpha1
        schema:
          openAPIV3Schema:
            properties:
              spec:
                properties:
                  capacitySpec:
                    properties:
                      bufferMax:
                        format: int32
                        minimum: 0
                        type: integer
                      bufferMin:
                        format: int32
                        minimum: 0
                        type: integer
                      poolMax:
                        format: int32
                        minimum: 0
                        type: integer
                      poolMin:
                        format: int32
                        minimum: 0
                        type: integer
                    required:
                    - bufferMin
                    - bufferMax
                    - poolMin
                    - poolMax
                    type: object
                  recycleStrategy:
                    properties:
                      type:
                        description: Delete, Restart, Noop, or a strategy that the controller was given.
                        type: string
                    type: object
                  scaleStrategy:
                    properties:
                      maxUnavailable:
                        x-kubernetes-int-or-string: true
                    type: object
                  template:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  updateStrategy:
                    properties:
                      maxUnavailable:
                        x-kubernetes-int-or-string: true
                    type: object
                required:
                - capacitySpec
                type: object
              status:
                properties:
                  allocated:
                    format: int32
                    type: integer
                  available:
                    format: int32
                    type: integer
                  observedGeneration:
                    format: int64
                    type: integer
                  revision:
                    type: string
                  total:
                    format: int32
                    type: integer
                  updated:
                    format: int32
                    type: integer
                type: object
            required:
            - spec
            type: object
        served: true
        storage: true
        subresources:
          status: {}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: batchsandboxes.sandbox.opensandbox.io
    spec:
      group: sandbox.opensandbox.io
      names:
        kind: BatchSandbox
        plural: batchsandboxes
        shortNames:
        - bsbx
        singular: batchsandbox
      scope: Namespaced
      versions:
      - name: v1alpha1
        schema:
          openAPIV3Schema:
            properties:
              spec:
                properties:
                  expireTime:
                    format: date-time
                    type: string
                  poolRef:
                    type: string
                  replicas:
                    default: 1
                    format: int32
                    minimum: 0
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              status:
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
        served: true
        storage: true
        subresources:
          status: {}
- apply:
    apiVersion: sandbox.opensandbox.io/v1alpha1
    kind: BatchSandbox
    metadata:
      name: a
    spec:
      poolRef: pool
- apply:
    apiVersion: sandbox.opensandbox.io/v1alpha1
    kind: BatchSandbox
    metadata:
      name: b
    spec:
      poolRef: pool
invariants:
- settles: 10m
