//! The causes, in order of rank.

use serde::{Deserialize, Serialize};

/// Why a pod is as it is. Where several apply, the least is the diagnosis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Cause {
    /// It is still there, well after its grace period.
    StuckTerminating,
    /// It had to make room for a pod of higher priority.
    Preempted,
    /// It was evicted through the Eviction API, as by a drain.
    EvictedByApi,
    /// Its node shut down.
    NodeShutdown,
    /// It used more local storage than its limit.
    StorageLimitExceeded,
    /// The kubelet evicted it, as the node ran short.
    NodePressure,
    /// Its node is not ready, or is gone.
    NodeLost,
    /// It does not tolerate a `NoExecute` taint of its node.
    TaintEvicted,
    /// The cluster removed it, or its kubelet stopped it, for another reason.
    Disrupted,
    /// It ran past `activeDeadlineSeconds`.
    DeadlineExceeded,
    /// The kubelet refused to run it.
    AdmissionRejected,
    /// It succeeded.
    Completed,
    /// It is being deleted.
    Deleting,
    /// A scheduling gate holds it back.
    SchedulingGated,
    /// No node can take it.
    Unschedulable,
    /// An image's name, pull policy or signature rules it out.
    ImageInvalid,
    /// An image could not be pulled.
    ImagePullFailed,
    /// A container's environment or security settings cannot be put together.
    ConfigInvalid,
    /// The node could not create a container, or start its process.
    StartFailed,
    /// A container was killed for want of memory.
    OutOfMemory,
    /// A container was killed for failing its liveness or startup probe.
    ProbeFailed,
    /// A container's `postStart` hook failed.
    HookFailed,
    /// The kubelet could not find a container, or its sandbox died.
    ContainerLost,
    /// An init container exited with an error.
    InitFailed,
    /// A sidecar exited with an error.
    SidecarFailed,
    /// An app container exited with an error.
    Crashed,
    /// A container that is meant to keep running exits with code 0, again and again.
    ExitsImmediately,
    /// A volume could not be attached or mounted.
    VolumeFailed,
    /// The pod's sandbox, which includes its network, could not be made.
    SandboxFailed,
    /// It failed, and nothing says why.
    Failed,
    /// It is ready.
    Ready,
    /// Its containers are ready, but a readiness gate is not.
    ReadinessGatePending,
    /// It runs, but has not been ready for a while.
    NotReady,
    /// It has been pending for a long time.
    StartStalled,
    /// It is on its way, with nothing wrong so far.
    Starting,
}
