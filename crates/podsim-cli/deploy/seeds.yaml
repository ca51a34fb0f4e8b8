# Runs scenarios on many seeds, a share of them in each pod. See docs/live.md for the image.
apiVersion: batch/v1
kind: Job
metadata:
  name: podsim-seeds
spec:
  completionMode: Indexed
  completions: &shards 4
  parallelism: *shards
  # A seed that has failed would fail again. The other shards go on, and a lost pod is replaced.
  backoffLimitPerIndex: 0
  podFailurePolicy:
    rules:
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: podsim
          image: podsim-scenarios:local
          env:
            - {name: SEEDS, value: "200"}
            - {name: SHARDS, value: "4"} # As many as `completions`.
          # Kubernetes counts from 0, and --shard from 1.
          command: [sh, -c, 'exec podsim run /scenarios --seeds "$SEEDS" --shard "$((JOB_COMPLETION_INDEX + 1))/$SHARDS"']
          resources:
            requests: {cpu: 500m, memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
