# Reports the pods that have the label report=true, and deletes none.
selector: report=true
keys: {job: batch.kubernetes.io/job-name}
debug:
  minRunTime: 0s
  nodeLabels: [topology.kubernetes.io/zone, node.kubernetes.io/instance-type]
errorCategories:
  defaultCategory: application
  categories:
    - name: memory
      rules:
        - {onConditions: [OOMKilled], hint: Raise the memory limit.}
