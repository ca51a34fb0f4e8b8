a node on its way:
  pod: &no-pool
    metadata: {creationTimestamp: T-30}
    spec: {nodeName: null, nodeSelector: {pool: gpu}}
    phase: Pending
    conditions:
      - &unscheduled
        type: PodScheduled
        status: "False"
        message: "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector."
  events:
    - &coming {reason: TriggeredScaleUp, message: "pod triggered scale-up: [{gpu 0->1 (max: 4)}]", at: T-20}
    - {reason: FailedScheduling, message: "0/1 nodes are available", at: T-5}
  is: degraded Unschedulable infrastructure wait ?
no autoscaler:
  pod: *no-pool
  is: degraded Unschedulable configuration change ?
a refusal after a promise:
  pod: *no-pool
  events:
    - *coming
    - &refused
      reason: NotTriggerScaleUp
      message: "pod didn't trigger scale-up: 1 Insufficient cpu, 2 node(s) didn't match Pod's node affinity/selector"
      at: T-10
  is: degraded Unschedulable configuration change ?
a promise after a refusal:
  pod: *no-pool
  events: [*refused, {<<: *coming, at: T-25, until: T-5, count: 2}]
  is: degraded Unschedulable infrastructure wait ?
a promise that still holds:
  pod: *no-pool
  events: [{<<: *coming, at: T-900}]
  is: degraded Unschedulable infrastructure wait ?
a promise that has lapsed:
  pod: *no-pool
  events: [{<<: *coming, at: T-901}]
  is: degraded Unschedulable unknown unknown ?
a promise to an earlier pod of the same name:
  pod: *no-pool
  events: [{<<: *coming, uid: earlier}, {<<: *coming, uid: "", at: T-31}]
  is: degraded Unschedulable configuration change ?
a scale-up that failed:
  pod: *no-pool
  events: [*coming, {reason: FailedScaleUp, message: GCE out of resources, at: T-10}]
  is: degraded Unschedulable infrastructure wait ?
a group that backs off:
  pod: *no-pool
  events:
    - <<: *refused
      message: "pod didn't trigger scale-up: 1 node(s) didn't match Pod's node affinity/selector, 1 in backoff after failed scale-up"
  is: degraded Unschedulable infrastructure wait ?
every group at its limit:
  pod: *no-pool
  events: [{<<: *refused, message: "pod didn't trigger scale-up: 1 max node group size reached, 2 max cluster cpu, memory limit reached"}]
  is: degraded Unschedulable infrastructure wait ?
a group at its limit, which may or may not suit:
  pod: *no-pool
  events:
    - <<: *refused
      message: "pod didn't trigger scale-up: 1 max node group size reached, 1 node(s) had untolerated taint(s)"
  is: degraded Unschedulable unknown unknown ?
a refusal for a new reason:
  pod: *no-pool
  events: [{<<: *refused, message: "pod didn't trigger scale-up: 1 moon is not full"}]
  is: degraded Unschedulable unknown unknown ?
a refusal by an autoscaler that has no groups:
  pod: *no-pool
  events: [{<<: *refused, message: "pod didn't trigger scale-up: "}]
  is: degraded Unschedulable configuration change ?
a refusal while the pod's own pool is full:
  pod: {<<: *no-pool, conditions: [{<<: *unscheduled, message: "0/1 nodes are available: 1 Insufficient cpu."}]}
  events: [*refused]
  is: degraded Unschedulable infrastructure wait ?

a nomination by Karpenter:
  pod: *no-pool
  events: [&nominated {reason: Nominated, message: "Pod should schedule on: nodeclaim/gpu-1", at: T-20}]
  is: degraded Unschedulable infrastructure wait ?
a refusal by the other autoscaler:
  pod: *no-pool
  events: [*nominated, *refused]
  is: degraded Unschedulable infrastructure wait ?
a refusal by Karpenter after its nomination:
  pod: *no-pool
  events:
    - *nominated
    - &no-node-pool
      reason: FailedScheduling
      message: 'Failed to schedule pod, incompatible requirements, label "pool" does not have known values; did not tolerate taint (taint=a:NoSchedule)'
      at: T-10
  is: degraded Unschedulable configuration change ?
a pool of Karpenter's at its limit:
  pod: *no-pool
  events: [{<<: *no-node-pool, message: "Failed to schedule pod, all available instance types exceed limits for nodepool (NodePool=gpu)"}]
  is: degraded Unschedulable infrastructure wait ?
no offering, which is a shortage or a wrong zone:
  pod: *no-pool
  events: [{<<: *no-node-pool, message: "Failed to schedule pod, no instance type has the required offering"}]
  is: degraded Unschedulable unknown unknown ?

a taint without a name:
  pod: &tainted
    <<: *no-pool
    conditions: [{<<: *unscheduled, message: "0/2 nodes are available: 2 node(s) had untolerated taint(s)."}]
  is: degraded Unschedulable unknown unknown
a taint, and an autoscaler that has nothing better:
  pod: *tainted
  events: [*refused]
  is: degraded Unschedulable configuration change ?
a taint on a suitable node that is down:
  pod: *tainted
  nodes:
    - &down
      metadata: {name: a, labels: {pool: gpu}}
      spec: {taints: [&unreachable {key: node.kubernetes.io/unreachable, effect: NoSchedule}]}
  is: degraded Unschedulable infrastructure wait ?
taints on nodes that are reserved or do not suit:
  pod: *tainted
  nodes:
    - &reserved
      metadata: {name: b, labels: {pool: gpu}}
      spec: {taints: [*unreachable, {key: team, effect: NoSchedule}]}
    - {<<: *down, metadata: {name: a}}
  is: degraded Unschedulable configuration change ?
a reservation that the pod tolerates:
  pod: {<<: *tainted, spec: {nodeName: null, tolerations: [{key: team, operator: Exists}]}}
  nodes: [*reserved]
  is: degraded Unschedulable infrastructure wait ?
only some of the nodes:
  pod: *tainted
  nodes: [*reserved]
  is: degraded Unschedulable unknown unknown
a node that has recovered since the scheduler tried:
  pod: *tainted
  nodes: [*reserved, {<<: *down, spec: {}}]
  is: degraded Unschedulable unknown unknown

a cluster without nodes:
  pod: {<<: *no-pool, conditions: [{<<: *unscheduled, message: no nodes available to schedule pods}]}
  is: degraded Unschedulable infrastructure wait ?
a binding that failed:
  pod: {<<: *no-pool, conditions: [{<<: *unscheduled, reason: SchedulerError, message: 'running Bind plugin "DefaultBinder": EOF'}]}
  is: degraded Unschedulable infrastructure wait ?
another scheduler:
  pod: {<<: *no-pool, conditions: [{<<: *unscheduled, message: the gang is not complete}]}
  is: degraded Unschedulable unknown unknown
