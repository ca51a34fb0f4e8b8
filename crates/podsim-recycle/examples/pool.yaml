# A pool that restarts its pods between borrowers, and one borrower.
apiVersion: sandbox.opensandbox.io/v1alpha1
kind: Pool
metadata: {name: shells}
spec:
  capacitySpec: {bufferMin: 1, bufferMax: 3, poolMin: 1, poolMax: 5}
  recycleStrategy: {type: Restart}
  template:
    spec:
      containers:
        - name: shell
          image: busybox:1.37
          # The first process of a container gets only the signals that it handles.
          command: [sh, -c, "trap 'exit 0' TERM; while true; do sleep 1; done"]
---
apiVersion: sandbox.opensandbox.io/v1alpha1
kind: BatchSandbox
metadata: {name: first}
spec: {poolRef: shells, replicas: 1}
