apiVersion: v1
kind: Pod
metadata:
  name: encode
  labels: {armada_job_id: encode, armada_job_run_id: encode-1}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 5
  containers:
    - {name: main, image: "encode:1", resources: {limits: {memory: 64Mi}}}
