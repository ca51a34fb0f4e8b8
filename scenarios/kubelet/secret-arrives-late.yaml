version: 1
description: A container waits for the Secret and the key that its environment needs, but not for optional ones.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: api}
      spec:
        containers:
          - name: api
            image: "api:1"
            envFrom: [{configMapRef: {name: overrides, optional: true}}]
            env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: database, key: password}}}]
  - expect: {object: pod/api, status: CreateContainerConfigError, event: {reason: Failed, message: '*secret "database" not found'}}
  - apply: {apiVersion: v1, kind: Secret, metadata: {name: database}, stringData: {user: api}}
  - expect: {object: pod/api, event: {reason: Failed, message: "*couldn't find key password*"}, within: 15s}
  - patch: {object: secret/database, with: {stringData: {password: example}}}
  - expect: {object: pod/api, ready: true, restarts: 0, within: 15s}
