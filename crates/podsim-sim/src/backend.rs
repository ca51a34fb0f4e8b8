//! What a run needs of a cluster, simulated or real.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{
    FutureExt,
    future::{BoxFuture, pending, ready},
};
use podsim_api::{Call, Caller, Changes, Kinds, Reply};
use podsim_kube::jiff::Timestamp;
use podsim_story::{
    BuiltIn, NodeSpec,
    behavior::{ProbeKind, Unmatched},
};
use tower::BoxError;

use crate::Failure;

/// Is asked each time a built-in component is about to write, and may make it that much later.
pub type HoldUp = Arc<dyn Fn(BuiltIn) -> Option<Duration> + Send + Sync>;

/// The cluster of a run.
pub trait Backend: Send + Sync + 'static {
    /// The resources that the API server has now.
    fn kinds(&self) -> Kinds;

    /// Parses an HTTP request by `caller`.
    fn decode(&self, caller: &Caller, request: http::Request<Bytes>) -> Call;

    /// Answers a call.
    fn call(self: Arc<Self>, call: Call) -> BoxFuture<'static, Reply>;

    /// All that exists, as additions, and from then on every write.
    fn subscribe(&self) -> Changes;

    /// Does what no API request can. It fails if there is no such node or running container.
    fn intervene<'a>(&'a self, action: Intervention<'a>) -> BoxFuture<'a, Result<(), BoxError>>;

    /// Lets faults slow the built-in components. Those of a real cluster cannot be slowed.
    fn hold_up_with(&self, _: HoldUp) {}

    /// When the last such hold-up ends, if that is still to come.
    fn held_until(&self) -> Option<Timestamp> {
        None
    }

    /// Does the work whose time has come. Reactions that take time stay pending.
    fn flush(&self) {}

    /// Has the built-in components make their pending reactions at once, unless they are held up.
    fn hurry(&self) {}

    /// Waits for the reactions to the last writes that [`hurry`](Self::hurry) cannot bring about.
    fn await_reactions(&self) -> BoxFuture<'_, ()> {
        ready(()).boxed()
    }

    /// Completes if the cluster stops working, which a healthy one never does.
    fn halted(&self) -> BoxFuture<'_, Failure> {
        pending().boxed()
    }

    /// Why the cluster has stopped, or the first of its own invariants that was broken.
    fn failure(&self) -> Option<Failure> {
        None
    }

    /// What the cluster has met so far and does not model.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// The behaviors and `exec` rules that have matched nothing.
    fn unmatched_behaviors(&self) -> Vec<Unmatched> {
        Vec::new()
    }
}

/// Something done to a machine or to a container's process.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each is described at the step of its name")]
pub enum Intervention<'a> {
    StopNode(&'a str),
    StartNode(&'a str),
    AddNode(&'a NodeSpec),
    RemoveNode(&'a str),
    Kill(Process<'a>),
    SetProbe { process: Process<'a>, probe: ProbeKind, passing: bool },
}

/// The current process of a container.
#[derive(Clone, Copy, Debug)]
pub struct Process<'a> {
    /// The pod's namespace.
    pub namespace: &'a str,
    /// The pod's name.
    pub pod: &'a str,
    /// The container, which may be left out where there is only one.
    pub container: Option<&'a str>,
}
