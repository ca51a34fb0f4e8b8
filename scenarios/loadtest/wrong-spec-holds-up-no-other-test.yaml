version: 1
description: A spec that cannot be used gets an error that names its field, and the next test runs.

controllers: [loadtest]

steps:
  - apply: ../../crates/podsim-loadtest/deploy/crd.yaml
  - apply:
      apiVersion: kangal.hellofresh.com/v1
      kind: LoadTest
      metadata: {name: plain}
      spec: {type: JMeter, distributedPods: 1, testFile: cGxhbg==, testData: "id,name"}
  - expect:
      object: lt/plain
      phase: errored
      match:
        status:
          reason: InvalidSpec
          message: "spec.testData: it is not base64: Invalid symbol 44, offset 2."
  - wait: 1s
  - apply:
      apiVersion: kangal.hellofresh.com/v1
      kind: LoadTest
      metadata: {name: size}
      spec:
        type: JMeter
        distributedPods: 1
        testFile: cGxhbg==
        envVars:
          JMETER_WORKER_REMOTE_CUSTOM_DATA_ENABLED: "true"
          JMETER_WORKER_REMOTE_CUSTOM_DATA_VOLUME_SIZE: 1GB
  - expect: {object: lt/size, phase: errored, match: {status: {reason: InvalidSpec}}}
  - wait: 1s
  - apply: manifests/fake.yaml
  - expect: {object: lt/fake, phase: finished, within: 10s}
