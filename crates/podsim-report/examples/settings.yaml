# Reports the pods that have the label report=true, and leaves them in place when they finish.
selector: report=true
keys: {job: batch.kubernetes.io/job-name}
cleanUp: {enabled: false}
debug:
  minRunTime: 0s
  nodeLabels: [topology.kubernetes.io/zone, node.kubernetes.io/instance-type]
failedChecks:
  podStatuses:
    - {reason: OutOfcpu, regexp: ""}
errorCategories:
  defaultCategory: application
  categories:
    - name: memory
      rules:
        - {onConditions: [OOMKilled], hint: Raise the memory limit.}
