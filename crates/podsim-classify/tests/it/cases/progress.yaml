no status:
  pod: {}
  is: progressing Starting none wait
a scheduling gate, however old:
  pod:
    metadata: &old {creationTimestamp: T-301}
    spec: {schedulingGates: [{name: example.com/quota}]}
    phase: Pending
    conditions: [{type: PodScheduled, status: "False", reason: SchedulingGated}]
  is: progressing SchedulingGated none wait +StartStalled
no room:
  pod:
    phase: Pending
    conditions: [{type: PodScheduled, status: "False", message: "0/1 nodes are available: 1 Insufficient cpu."}]
  is: degraded Unschedulable infrastructure wait
no matching node:
  pod:
    phase: Pending
    conditions:
      - {type: PodScheduled, status: "False", message: "0/1 nodes are available: 1 node(s) had untolerated taint(s)."}
  is: degraded Unschedulable configuration change ?

creating:
  pod: &creating {phase: Pending, apps: [{name: app, state: {waiting: {reason: ContainerCreating}}}]}
  is: progressing Starting none wait
creating for too long:
  pod: {<<: *creating, metadata: *old}
  is: degraded StartStalled unknown unknown ?
a volume from a missing ConfigMap:
  pod: *creating
  events: [&mount {reason: FailedMount, message: 'SetUp failed for volume "a" : configmap "b" not found', at: T-20}]
  is: degraded VolumeFailed configuration wait ?
a volume that cannot be attached:
  pod: *creating
  events: [{reason: FailedAttachVolume, message: Multi-Attach error, at: T-20}]
  is: degraded VolumeFailed infrastructure wait ?
a slow pull after the mount came right:
  pod: *creating
  events: [*mount, {reason: Pulling, at: T-10}]
  is: progressing Starting none wait
no network after the mount came right:
  pod: *creating
  events: [*mount, {reason: FailedCreatePodSandBox, message: no IP addresses available, at: T-10}]
  is: degraded SandboxFailed infrastructure wait ?

a ready pod that is never restarted:
  pod: {spec: {restartPolicy: Never}, phase: Running, conditions: [{type: Ready, status: "True"}]}
  is: ready Ready none none
a readiness gate:
  pod:
    spec: {readinessGates: [{conditionType: example.com/balancer}]}
    phase: Running
    conditions:
      - {type: ContainersReady, status: "True"}
      - &unready {type: Ready, status: "False", lastTransitionTime: T-121}
    apps: [&ready {name: app, ready: true, state: {running: {startedAt: T-900}}}]
  is: progressing ReadinessGatePending none wait
unready for a moment:
  pod: {phase: Running, conditions: [{<<: *unready, lastTransitionTime: T-120}], apps: [{<<: *ready, ready: false}]}
  is: progressing Starting none wait
unready for long:
  pod: {phase: Running, conditions: [*unready], apps: [{<<: *ready, ready: false}]}
  events: [{reason: Unhealthy, container: app, message: Readiness probe failed, at: T-5}]
  is: degraded NotReady workload wait app ?
marked unready by the node controller:
  pod: {phase: Running, conditions: [*unready], apps: [*ready]}
  is: degraded NotReady infrastructure wait ?
just started after a slow pull:
  pod: {phase: Running, conditions: [*unready], apps: [{name: app, state: {running: {startedAt: T-5}}}]}
  is: progressing Starting none wait
a job with one container done:
  pod:
    spec: {restartPolicy: Never}
    phase: Running
    conditions: [*unready]
    apps: [*ready, {name: done, state: {terminated: {exitCode: 0}}}]
  is: progressing Starting none wait
