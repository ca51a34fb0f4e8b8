apiVersion: sandbox.opensandbox.io/v1alpha1
kind: BatchSandbox
metadata: {name: a}
spec: {poolRef: pool, replicas: 1}
