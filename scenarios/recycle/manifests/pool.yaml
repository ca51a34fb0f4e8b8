# A pool of exactly one pod. Each scenario patches in what it needs.
apiVersion: sandbox.opensandbox.io/v1alpha1
kind: Pool
metadata: {name: pool}
spec:
  capacitySpec: {bufferMin: 0, bufferMax: 1, poolMin: 1, poolMax: 1}
  recycleStrategy: {type: Restart}
  template:
    spec:
      containers: [{name: main, image: "shell:1"}]
