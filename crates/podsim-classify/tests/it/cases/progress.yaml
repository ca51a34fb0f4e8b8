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
a timeout does not hide the missing ConfigMap:
  pod: *creating
  events:
    - *mount
    - {reason: FailedMount, message: "Unable to attach or mount volumes: unmounted volumes=[a]: timed out waiting for the condition", at: T-5}
  is: degraded VolumeFailed configuration wait ?
a volume that was attached at last:
  pod: *creating
  events:
    - &attach {reason: FailedAttachVolume, message: Multi-Attach error for volume "a", at: T-20}
    - &attached {reason: SuccessfulAttachVolume, message: AttachVolume.Attach succeeded for volume "a", at: T-10}
  is: progressing Starting none wait
another volume that was attached:
  pod: *creating
  events: [*attach, {<<: *attached, message: AttachVolume.Attach succeeded for volume "b"}]
  is: degraded VolumeFailed infrastructure wait ?
a node whose network is not ready:
  pod: *creating
  events: [&no-network {reason: NetworkNotReady, message: "network is not ready: cni plugin not initialized", at: T-25}]
  is: degraded SandboxFailed infrastructure wait ?
a missing ConfigMap after the network came right:
  pod: *creating
  events: [*no-network, *mount]
  is: degraded VolumeFailed configuration wait ?
a sandbox that is killed though only one container has a limit:
  pod: {<<: *creating, spec: {containers: [{name: app, resources: {limits: {memory: 2Mi}}}, {name: other}]}}
  events: [{reason: FailedCreatePodSandBox, message: container init was OOM-killed, at: T-10}]
  is: degraded SandboxFailed infrastructure replace ?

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
unready because a container is not made again:
  pod: {<<: *creating, phase: Running, conditions: [*unready]}
  is: degraded NotReady unknown wait app ?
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
