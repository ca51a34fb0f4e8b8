# Kangal's LoadTest, with a status that can hold a launch record. It must replace Kangal's own
# definition, which would prune that record.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: loadtests.kangal.hellofresh.com}
spec:
  group: kangal.hellofresh.com
  scope: Cluster
  names: {kind: LoadTest, plural: loadtests, singular: loadtest, shortNames: [lt]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Type, type: string, jsonPath: .spec.type}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Reason, type: string, jsonPath: .status.reason, priority: 1}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [type, distributedPods, testFile]
              x-kubernetes-validations:
                - {rule: self == oldSelf, message: a test cannot be edited; create another}
              properties:
                type:
                  type: string
                  description: Fake, JMeter, Locust, K6, Ghz, or a backend that the controller was given.
                distributedPods: {type: integer, format: int32, minimum: 1}
                testFile: {type: string, description: The tool's script or plan in base64.}
                testData: {type: string, description: The tool's data in base64.}
                masterConfig:
                  type: object
                  properties: {image: {type: string}, tag: {type: string}}
                workerConfig:
                  type: object
                  properties: {image: {type: string}, tag: {type: string}}
                tags: {type: object, nullable: true, additionalProperties: {type: string}}
                envVars: {type: object, nullable: true, additionalProperties: {type: string}}
                targetURL: {type: string}
                duration: {type: integer, format: int64, minimum: 0, description: In nanoseconds.}
                backoffLimit:
                  type: integer
                  minimum: 0
                  maximum: 65535
                  description: How many failed pods each Job may replace. Each sends its load again.
                csv:
                  type: object
                  description: How JMeter's testData is split.
                  properties: {delimiter: {type: string}, repeatHeader: {type: boolean}}
            status:
              type: object
              properties:
                phase: {type: string, enum: ["", creating, starting, running, finished, errored]}
                reason: {type: string}
                message: {type: string}
                warnings: {type: array, items: {type: string}}
                namespace: {type: string}
                completionTime: {type: string, format: date-time}
                pods:
                  type: object
                  properties:
                    current: {type: integer, format: int32, nullable: true}
                    desired: {type: integer, format: int32, nullable: true}
                jobStatus:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    active: {type: integer, format: int32}
                    succeeded: {type: integer, format: int32}
                    failed: {type: integer, format: int32}
                    startTime: {type: string, format: date-time}
                    completionTime: {type: string, format: date-time}
                launch:
                  type: object
                  description: The only Jobs and pods that may send this test's load.
                  properties:
                    jobs:
                      type: array
                      items:
                        type: object
                        required: [name, uid]
                        properties: {name: {type: string}, uid: {type: string}}
                    pods:
                      type: array
                      items:
                        type: object
                        required: [name, uid]
                        properties: {name: {type: string}, uid: {type: string}, restarts: {type: integer, format: int32}}
