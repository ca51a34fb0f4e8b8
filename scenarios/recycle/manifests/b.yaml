apiVersion: sandbox.opensandbox.io/v1alpha1
kind: BatchSandbox
metadata: {name: b}
spec: {poolRef: pool, replicas: 1}
