an image name that does not parse:
  pod: {phase: Pending, apps: [{name: app, state: {waiting: {reason: InvalidImageName}}}]}
  is: degraded ImageInvalid configuration change app
an image that does not exist:
  pod: {phase: Pending, apps: [{name: app, state: {waiting: {reason: ErrImagePull, message: manifest unknown}}}]}
  is: degraded ImagePullFailed configuration change app ?
a back-off that gives no cause:
  pod: &backing-off {phase: Pending, apps: [{name: app, state: {waiting: {reason: ImagePullBackOff}}}]}
  is: degraded ImagePullFailed unknown unknown app
a back-off whose cause is in an event:
  pod: *backing-off
  events: [{reason: Failed, container: app, message: 'Failed to pull image "a": i/o timeout', at: T-9}]
  is: degraded ImagePullFailed infrastructure wait app ?
an event about the image that the container had before:
  pod: {<<: *backing-off, spec: {containers: [{name: app, image: "a:2"}]}}
  events: [&missing {reason: Failed, container: app, message: 'Failed to pull image "a:1": manifest unknown', at: T-9}]
  is: degraded ImagePullFailed unknown unknown app
an earlier event does not explain a new message:
  pod: {phase: Pending, apps: [{name: app, state: {waiting: {reason: ErrImagePull, message: "unpack: oops"}}}]}
  events: [*missing]
  is: degraded ImagePullFailed unknown unknown app
a registry that is unavailable:
  pod: {phase: Pending, apps: [{name: app, state: {waiting: {reason: RegistryUnavailable}}}]}
  is: degraded ImagePullFailed infrastructure wait app
a rejected signature:
  pod: {phase: Pending, apps: [{name: app, state: {waiting: {reason: SignatureValidationFailed, message: Source image rejected}}}]}
  is: degraded ImageInvalid configuration change app
a signature that could not be fetched:
  pod:
    phase: Pending
    apps: [{name: app, state: {waiting: {reason: SignatureValidationFailed, message: "Source image rejected: i/o timeout"}}}]
  is: degraded ImagePullFailed infrastructure wait app ?
a full disk:
  pod: {phase: Pending, apps: [{name: app, state: {waiting: {reason: ErrImagePull, message: no space left on device}}}]}
  is: degraded ImagePullFailed infrastructure replace app ?

a missing secret:
  pod: &no-secret
    phase: Pending
    apps: [{name: app, state: {waiting: {reason: CreateContainerConfigError, message: secret "a" not found}}}]
  is: degraded ConfigInvalid configuration wait app ?
waiting cannot help a pod that has failed:
  pod: {<<: *no-secret, phase: Failed}
  is: failed ConfigInvalid configuration replace app ?
an image that runs as root:
  pod:
    phase: Pending
    apps: [{name: app, state: {waiting: {reason: CreateContainerConfigError, message: image will run as root}}}]
  is: degraded ConfigInvalid configuration change app ?
a missing executable:
  pod:
    phase: Running
    apps:
      - name: app
        state: &looping {waiting: {reason: CrashLoopBackOff}}
        lastState: {terminated: {exitCode: 128, reason: StartError, message: executable file not found in $PATH}}
  is: degraded StartFailed configuration change app ? +Crashed
a runtime that fails:
  pod: {phase: Pending, apps: [{name: app, state: {waiting: {reason: CreateContainerError, message: oops}}}]}
  is: degraded StartFailed unknown unknown app
a hook of the kubelet's own that fails:
  pod: {phase: Pending, apps: [{name: app, state: {waiting: {reason: PreStartHookError}}}]}
  is: degraded StartFailed unknown unknown app
killed while it starts, under the pod's low limit:
  pod:
    spec: {resources: {limits: {memory: 128m}}}
    phase: Pending
    apps: &starved [{name: app, state: {waiting: {reason: RunContainerError, message: container init was OOM-killed}}}]
  is: degraded StartFailed configuration change app ?
killed while it starts, under an ample limit:
  pod: {spec: {resources: {limits: {memory: 1Gi}}}, phase: Pending, apps: *starved}
  is: degraded StartFailed unknown unknown app ?
killed while it starts, without a limit:
  pod: {phase: Pending, apps: *starved}
  is: degraded StartFailed infrastructure replace app ?

past its memory limit:
  pod:
    spec: {containers: [{name: app, resources: {limits: {memory: 1Gi}}}]}
    phase: Running
    apps: &oom [{name: app, state: *looping, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]
  is: degraded OutOfMemory workload change app +Crashed
past the pod's memory limit:
  pod: {spec: {resources: {limits: {memory: 1Gi}}}, phase: Running, apps: *oom}
  is: degraded OutOfMemory workload change app +Crashed
out of memory without a limit:
  pod: {phase: Running, apps: *oom}
  is: degraded OutOfMemory infrastructure replace app +Crashed

code 137 alone is a crash:
  pod: &killed
    phase: Running
    apps:
      - name: app
        restartCount: 1
        state: *looping
        lastState: {terminated: {exitCode: 137, startedAt: T-60, finishedAt: T-20}}
  is: degraded Crashed workload wait app
a kill by the liveness probe:
  pod: *killed
  events: [&probe {reason: Killing, container: app, message: Container app failed liveness probe, at: T-50}]
  is: degraded ProbeFailed workload unknown app ? +Crashed
repeated kills around the run:
  pod: *killed
  events: [{<<: *probe, at: T-90, until: T-5, count: 3}]
  is: degraded ProbeFailed workload unknown app ? +Crashed
kills of other runs, containers and pods:
  pod: *killed
  events:
    - {<<: *probe, at: T-60}
    - {<<: *probe, at: T-90, until: T-5, count: 2}
    - {<<: *probe, container: other}
    - {<<: *probe, uid: earlier}
  is: degraded Crashed workload wait app
kills that the kubelet no longer reports:
  pod: *killed
  events:
    - &earlier {<<: *probe, at: T-400, until: T-200, count: 6}
    - &starts {reason: Started, at: T-400, until: T-200, count: 19}
  is: degraded ProbeFailed workload unknown app ? +Crashed
kills that ended while it still reported:
  pod: *killed
  events: [*earlier, {<<: *starts, count: 7}]
  is: degraded Crashed workload wait app
a failed hook:
  pod: {phase: Running, apps: [{name: app, state: {waiting: {reason: PostStartHookError}}}]}
  is: degraded HookFailed workload change app
a failed hook during the back-off:
  pod: *killed
  events: [{reason: FailedPostStartHook, container: app, at: T-60, count: 2}]
  is: degraded HookFailed workload change app ? +Crashed
a container lost to a reboot:
  pod: {phase: Running, apps: [{name: app, state: {terminated: {exitCode: 255, reason: Unknown}}}]}
  is: degraded ContainerLost infrastructure wait app +Crashed
a lost container that is not restarted:
  pod: {spec: {restartPolicy: Never}, phase: Running, apps: [{name: app, state: {terminated: {exitCode: 255, reason: Unknown}}}]}
  is: degraded ContainerLost infrastructure replace app +Crashed
a container that went with its sandbox:
  pod: *killed
  events: [{reason: SandboxChanged, at: T-50}]
  is: degraded ContainerLost infrastructure wait app ? +Crashed
a sandbox that changed before the run:
  pod: *killed
  events: [{reason: SandboxChanged, at: T-60}]
  is: degraded Crashed workload wait app

a third restart:
  pod: {phase: Running, apps: [{name: app, restartCount: 3, state: &error {terminated: {exitCode: 1, finishedAt: T-9}}}]}
  is: degraded Crashed workload change app
a crash that is not restarted:
  pod: {spec: {restartPolicy: Never}, phase: Running, apps: [{name: app, state: *error}]}
  is: degraded Crashed workload unknown app
a command that the shell does not find:
  pod: {phase: Running, apps: [{name: app, state: {terminated: {exitCode: 127}}}]}
  is: degraded Crashed configuration change app
a loop whose exit is no longer on record:
  pod: {phase: Running, apps: [{name: app, restartCount: 9, state: *looping}]}
  is: degraded Crashed workload change app ?
running again but not ready:
  pod: {phase: Running, apps: [{name: app, state: {running: {startedAt: T-599}}, lastState: *error}]}
  is: degraded Crashed workload wait app
a crash long ago:
  pod: {phase: Running, apps: [{name: app, state: {running: {startedAt: T-601}}, lastState: *error}]}
  is: progressing Starting none wait
a restart for a new image:
  pod:
    phase: Running
    apps:
      - name: app
        restartCount: 1
        state: {running: {startedAt: T-5}}
        lastState: {terminated: {exitCode: 143, startedAt: T-60, finishedAt: T-6}}
  events: [{reason: Killing, container: app, message: Container app definition changed, at: T-7}]
  is: progressing Starting none wait

the order of the spec decides the blame:
  pod:
    spec: {containers: [{name: z}, {name: a}]}
    phase: Running
    apps: [{name: a, state: *error}, {name: z, state: *error}]
  is: degraded Crashed workload wait z +Crashed
an init container is blamed before a sidecar:
  pod: {phase: Pending, init: [{name: sidecar, state: *error}, {name: init, state: *error}]}
  is: degraded InitFailed workload wait init +SidecarFailed
a sidecar that is stopped after the work:
  pod:
    spec: {restartPolicy: Never}
    phase: Running
    init: [{name: sidecar, state: *error}]
    apps: [{name: app, state: {terminated: {exitCode: 0, finishedAt: T-9}}}]
  is: progressing Starting none wait
a sidecar that crashes beside the work:
  pod:
    spec: {restartPolicy: Never}
    phase: Running
    init: [{name: sidecar, state: *error}]
    apps: [{name: app, ready: true, state: {running: {}}}]
  is: degraded SidecarFailed workload wait sidecar

a server that exits 0:
  pod:
    phase: Running
    apps: [{name: app, restartCount: 1, state: *looping, lastState: &done {terminated: {exitCode: 0, startedAt: T-9, finishedAt: T-8}}}]
  is: degraded ExitsImmediately configuration change app
the same loop before the back-off shows:
  pod: {phase: Running, apps: [{name: app, restartCount: 1, state: *done}]}
  is: degraded ExitsImmediately configuration change app ?
one exit is no loop:
  pod: {phase: Running, apps: [{name: app, state: *done}]}
  is: progressing Starting none wait
nor is an exit after a long run:
  pod:
    phase: Running
    apps: [{name: app, restartCount: 5, state: {terminated: {exitCode: 0, startedAt: T-900, finishedAt: T-1}}}]
  is: progressing Starting none wait
nor is an init container that succeeds at last:
  pod: {phase: Pending, init: [{name: init, restartCount: 2, state: *done, lastState: *error}]}
  is: progressing Starting none wait
exits with 0 that a probe could have caused:
  pod: &probed
    spec: {containers: [{name: app, livenessProbe: {periodSeconds: 10}}]}
    phase: Running
    apps: [{name: app, restartCount: 1, state: *looping, lastState: {terminated: {exitCode: 0, startedAt: T-40, finishedAt: T-10}}}]
  is: degraded ExitsImmediately unknown unknown app
the same, with events that show no kill:
  pod: *probed
  events: [{reason: Started, at: T-40}]
  is: degraded ExitsImmediately configuration change app
exits with 0 that come too soon for the probe:
  pod: {<<: *probed, spec: {containers: [{name: app, livenessProbe: {initialDelaySeconds: 60}}]}}
  is: degraded ExitsImmediately configuration change app
exits with 0 that a hook could have caused:
  pod: {<<: *probed, spec: {containers: [{name: app, lifecycle: {postStart: {}}}]}}
  is: degraded ExitsImmediately unknown unknown app

a loop that is ready between its crashes:
  pod: &between
    phase: Running
    conditions: [{type: Ready, status: "True"}]
    apps:
      - &up-again
        name: app
        ready: true
        restartCount: 3
        state: {running: {startedAt: T-5}}
        lastState: {terminated: {exitCode: 1, startedAt: T-60, finishedAt: T-45}}
  is: ready Ready none none +Crashed
a loop that has ended:
  pod: {<<: *between, apps: [{<<: *up-again, state: {running: {startedAt: T-601}}}]}
  is: ready Ready none none
a crash or two is no loop:
  pod: {<<: *between, apps: [{<<: *up-again, restartCount: 2}]}
  is: ready Ready none none
