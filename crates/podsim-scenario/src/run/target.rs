//! What the runner needs of a cluster, simulated or real.

use std::time::Duration;

use podsim_apiserver::Changes;
use podsim_cluster::NodeSpec;
use podsim_cluster::behavior::ProbeKind;
use podsim_kube::Clock;
use podsim_sim::Calm;

use crate::Kind;

/// A cluster that a scenario can be played on.
pub trait Target {
    /// The name that the writes of [`client`](Self::client) have in the feed.
    const WRITER: &str = "scenario";

    /// A client that meets no faults.
    fn client(&self) -> kube::Client;

    /// The cluster's clock.
    fn clock(&self) -> &Clock;

    /// All that exists, as additions, and from then on every write.
    fn subscribe(&self) -> Changes;

    /// The kinds that it serves now, each one's preferred version first.
    fn kinds(&self) -> impl Future<Output = Vec<Kind>>;

    /// Brings the feed up to date with all that is due by now.
    fn catch_up(&self) -> impl Future<Output = ()>;

    /// Waits until a program under test has started, so that this costs a step none of its `time`.
    fn await_code_under_test(
        &self,
        _time: Duration,
    ) -> impl Future<Output = Result<(), podsim_sim::Failure>> {
        async { Ok(()) }
    }

    /// Stops faults, if an expectation that they have held up is to get its time again.
    fn calm(&self) -> Option<Calm> {
        None
    }

    /// Does what no API request can, or says why not.
    fn intervene(&self, intervention: Intervention<'_>)
    -> impl Future<Output = Result<(), String>>;
}

/// Something done to a machine, a process or the code under test.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each is described at its `Action`")]
pub enum Intervention<'a> {
    StopNode(&'a str),
    StartNode(&'a str),
    AddNode(&'a NodeSpec),
    RemoveNode(&'a str),
    Kill(Process<'a>),
    SetProbe { process: Process<'a>, probe: ProbeKind, passing: bool },
    Crash(&'a str),
    Restart(&'a str),
    Hold { controller: &'a str, kind: Option<&'a Kind> },
    Release { controller: &'a str, kind: Option<&'a Kind> },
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
