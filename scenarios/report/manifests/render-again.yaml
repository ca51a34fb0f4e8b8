# The job's second run, whose pod has the name of the first.
apiVersion: v1
kind: Pod
metadata:
  name: render
  labels: {armada_job_id: render, armada_job_run_id: render-2}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 5
  containers:
    - {name: main, image: "render:1", resources: {limits: {memory: 64Mi}}}
