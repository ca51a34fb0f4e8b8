a finalizer that stays:
  pod: {metadata: {deletionTimestamp: T-61, finalizers: [example.com/hold]}, phase: Succeeded}
  is: succeeded StuckTerminating configuration change ? +Completed +Deleting
a finalizer beside a container that still runs:
  pod:
    metadata: {deletionTimestamp: T-61, finalizers: [example.com/hold]}
    phase: Running
    apps: &running [{name: app, ready: true, state: {running: {startedAt: T-900}}}]
  is: terminating StuckTerminating infrastructure replace ? +Deleting
a finalizer on a pod whose node has not answered:
  pod:
    metadata: {deletionTimestamp: T-61, deletionGracePeriodSeconds: 30, finalizers: [example.com/hold]}
    phase: Pending
  is: terminating StuckTerminating infrastructure replace ? +Deleting
a deletion within the slack:
  pod: {metadata: {deletionTimestamp: T-60}, phase: Running, apps: *running}
  is: terminating Deleting none none

a kill after the grace period is no crash:
  pod:
    metadata: &deleted {deletionTimestamp: T+10, deletionGracePeriodSeconds: 30}
    phase: Failed
    apps: &killed [{name: app, state: {terminated: {exitCode: 137, finishedAt: T-5}}}]
  is: failed Deleting none none
nor is it once the kubelet has zeroed the grace period:
  pod: {metadata: {deletionTimestamp: T+0, deletionGracePeriodSeconds: 0}, phase: Failed, apps: *killed}
  is: failed Deleting none none
a crash before the deletion is kept:
  pod:
    metadata: *deleted
    phase: Failed
    apps: [{name: app, state: {terminated: {exitCode: 1, finishedAt: T-21}}}]
  is: failed Deleting none none +Crashed

a preempted pod that exits 0:
  pod:
    metadata: *deleted
    phase: Succeeded
    conditions: [{type: DisruptionTarget, status: "True", reason: PreemptionByScheduler}]
  is: succeeded Preempted disruption replace +Completed +Deleting
the older spelling of preemption:
  pod:
    phase: Failed
    conditions: [{type: DisruptionTarget, status: "True", reason: PreemptionByKubeScheduler}]
  is: failed Preempted disruption replace
preemption by the kubelet:
  pod: {phase: Failed, reason: Preempting}
  is: failed Preempted disruption replace
an eviction:
  pod:
    metadata: *deleted
    phase: Failed
    apps: *killed
    conditions: &evicted
      - {type: DisruptionTarget, status: "True", reason: EvictionByEvictionAPI, lastTransitionTime: T-20}
  is: failed EvictedByApi disruption replace +Deleting
an eviction that no deletion followed:
  pod: {phase: Running, apps: *running, conditions: *evicted}
  is: progressing Starting none wait +EvictedByApi
an eviction after the work was done:
  pod:
    metadata: *deleted
    spec: {restartPolicy: Never}
    phase: Succeeded
    conditions: *evicted
    apps: [{name: app, state: {terminated: {exitCode: 0, finishedAt: T-21}}}]
  is: succeeded Completed none none +Deleting
an eviction between two restarts:
  pod:
    metadata: *deleted
    phase: Failed
    conditions: *evicted
    apps: [{name: app, state: {terminated: {exitCode: 1, finishedAt: T-21}}}]
  is: failed EvictedByApi disruption replace +Deleting +Crashed
a taint:
  pod:
    metadata: *deleted
    phase: Running
    conditions: [{type: DisruptionTarget, status: "True", reason: DeletionByTaintManager}]
  is: terminating TaintEvicted disruption replace +Deleting
a node that shuts down:
  pod:
    phase: Failed
    reason: Terminated
    conditions: [{type: DisruptionTarget, status: "True", reason: TerminationByKubelet}]
  is: failed NodeShutdown disruption replace
a shutdown after the work was done:
  pod:
    spec: {restartPolicy: Never}
    phase: Succeeded
    conditions:
      - {type: DisruptionTarget, status: "True", reason: TerminationByKubelet, message: imminent node shutdown, lastTransitionTime: T-20}
    apps: [{name: app, state: {terminated: {exitCode: 0, finishedAt: T-21}}}]
  is: succeeded Completed none none
a taint on a device:
  pod:
    metadata: *deleted
    phase: Running
    conditions: [{type: DisruptionTarget, status: "True", reason: DeletionByDeviceTaintManager}]
  is: terminating TaintEvicted disruption replace +Deleting
a deletion by the cluster autoscaler:
  pod: &going {metadata: *deleted, phase: Running, apps: *running}
  events: [&scale-down {reason: ScaleDown, message: deleting pod for node scale down, at: T-20}]
  is: terminating Disrupted disruption replace ? +Deleting
a deletion by Karpenter:
  pod: *going
  events: [{reason: Disrupted, message: Deleting the pod to accommodate the terminationTime of the node, at: T-20}]
  is: terminating Disrupted disruption replace ? +Deleting
a deletion after the autoscaler gave up:
  pod: *going
  events: [{<<: *scale-down, at: T-300}, {reason: ScaleDownFailed, message: failed to delete pod for ScaleDown, at: T-180}]
  is: terminating Deleting none none

a full emptyDir:
  pod: {phase: Failed, reason: Evicted, message: 'Usage of EmptyDir volume "a" exceeds the limit "1Mi". '}
  is: failed StorageLimitExceeded workload change ?
a container over its storage limit:
  pod: {phase: Failed, reason: Evicted, message: 'Container a exceeded its local ephemeral storage limit "1Mi". '}
  is: failed StorageLimitExceeded workload change ?
an evicted pod that exits 0:
  pod: {phase: Succeeded}
  events: [{reason: Evicted, from: kubelet, message: "The node was low on resource: memory."}]
  is: succeeded NodePressure infrastructure replace ? +Completed
an autoscaler's event of the same name:
  pod: {phase: Succeeded}
  events: [{reason: Evicted, from: autoscaler}]
  is: succeeded Completed none none
a node that is short of storage:
  pod:
    phase: Failed
    reason: Evicted
    message: "The node was low on resource: ephemeral-storage. "
    apps: [{name: app, state: {terminated: {exitCode: 137, reason: ContainerStatusUnknown}}}]
  is: failed NodePressure infrastructure replace ? +ContainerLost +Crashed
an eviction for a new reason:
  pod: {phase: Failed, reason: Evicted, message: Something new.}
  is: failed Disrupted unknown unknown
a server that has completed, with no event left to say why:
  pod: {phase: Succeeded, apps: [{name: app, state: {terminated: {exitCode: 0}}}]}
  is: succeeded Disrupted unknown unknown ? +Completed

a silent node:
  pod: &ready {phase: Running, apps: *running, conditions: [{type: Ready, status: "True"}]}
  node: Unknown
  is: degraded NodeLost infrastructure wait +Ready
a node that is gone:
  pod: *ready
  node: gone
  is: degraded NodeLost infrastructure replace +Ready
a healthy node:
  pod: *ready
  node: "True"
  is: ready Ready none none
somebody else's silent node:
  pod: {<<: *ready, spec: {nodeName: node-2}}
  node: Unknown
  is: ready Ready none none
a pod that never had a node has lost none:
  pod: {spec: {nodeName: null}, phase: Pending}
  node: gone
  is: progressing Starting none wait
a finished pod needs no node:
  pod: {phase: Succeeded}
  node: gone
  is: succeeded Completed none none
an unknown phase:
  pod: {phase: Unknown}
  is: degraded NodeLost infrastructure wait
unknown readiness:
  pod: {metadata: *deleted, phase: Running, conditions: [{type: Ready, status: Unknown}]}
  is: terminating NodeLost infrastructure replace +Deleting
a collected pod:
  pod:
    phase: Failed
    apps: *running
    conditions: [{type: DisruptionTarget, status: "True", reason: DeletionByPodGC}]
  is: failed NodeLost infrastructure replace

a deadline:
  pod: {phase: Failed, reason: DeadlineExceeded, apps: [{name: app, state: {terminated: {exitCode: 0}}}]}
  is: failed DeadlineExceeded workload change
a deadline before any start:
  pod: {phase: Failed, reason: DeadlineExceeded, apps: [{name: app, state: {waiting: {}}}]}
  is: failed DeadlineExceeded unknown unknown
a deadline while only an init container has run:
  pod:
    phase: Failed
    reason: DeadlineExceeded
    init: [{name: init, state: {terminated: {exitCode: 0}}}]
    apps: [{name: app, state: {waiting: {}}}]
  is: failed DeadlineExceeded unknown unknown
a full node:
  pod: {phase: Failed, reason: OutOfcpu}
  is: failed AdmissionRejected infrastructure replace
a forbidden sysctl:
  pod: {phase: Failed, reason: SysctlForbidden}
  is: failed AdmissionRejected configuration change
a failure that nothing explains:
  pod: {phase: Failed, reason: Novel}
  is: failed Failed unknown unknown
