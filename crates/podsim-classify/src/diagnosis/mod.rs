//! What is wrong with a pod, whose fault it is, and whether a retry can help.
//!
//! Every rule looks at the same [`Subject`](subject::Subject) and may yield a [`Finding`]. Findings
//! are ranked by their [`Cause`], and the first is the answer.

mod cause;
mod container;
mod context;
mod events;
mod evidence;
mod finding;
mod memory;
mod messages;
mod rules;
mod subject;
mod verdict;

use k8s_openapi::api::core::v1::Pod;
use podsim_kube::pod;
use serde::{Deserialize, Serialize};

pub use self::cause::Cause;
pub use self::context::{Context, Thresholds};
pub use self::evidence::{Evidence, Source};
pub use self::finding::{Confidence, ContainerRef, Fault, Finding, Retry, Role};
use self::subject::Subject;

/// Where a pod stands. It is the first of these that holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// Its phase is `Succeeded`.
    Succeeded,
    /// Its phase is `Failed`.
    Failed,
    /// Its deletion has been asked for.
    Terminating,
    /// Something is at fault.
    Degraded,
    /// It is ready.
    Ready,
    /// It is not ready, and nothing is at fault so far.
    Progressing,
}

/// What is wrong with a pod, whose fault it is, whether a retry can help, and the evidence.
///
/// # Guarantees
///
/// - What the cluster did to a pod ranks above how its containers exited.
/// - A crash loop keeps one cause while its container is not ready, be it running, terminated or
///   waiting. So does a failing pull.
/// - The order of conditions, app container statuses and events does not matter.
/// - A finding with a fault has evidence.
/// - A message that is not recognised gives the fault [`Fault::Unknown`].
///
/// # Caveats
///
/// Only events tell a kill by a probe from a crash, show a missing volume, or announce a new node.
/// Only the pod's node shows at once that it is lost, and only the cluster's nodes show which taint
/// keeps a pod off them. Give these to the [`Context`] where you can.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// Where the pod stands.
    pub state: State,
    /// The finding that ranks first. In JSON its fields stand beside `state`.
    #[serde(flatten)]
    pub finding: Finding,
    /// The other findings, by rank.
    pub also: Vec<Finding>,
}

impl Diagnosis {
    /// Diagnoses a pod.
    pub fn of(pod: &Pod, context: &Context<'_>) -> Self {
        let subject = Subject::new(pod, context);
        let mut also = rules::findings(&subject);
        // The sort is stable, so within a cause the containers keep their order of blame.
        also.sort_by_key(|finding| finding.cause);
        let mut finding = if also.is_empty() { rules::fallback(&subject) } else { also.remove(0) };
        for aside in rules::asides(&subject) {
            also.insert(also.partition_point(|other| other.cause <= aside.cause), aside);
        }
        if pod::is_terminal(pod) {
            for waiting in also.iter_mut().chain([&mut finding]).filter(|f| f.retry == Retry::Wait)
            {
                waiting.retry = Retry::Replace;
            }
        }
        let state = match pod::phase(pod) {
            "Succeeded" => State::Succeeded,
            "Failed" => State::Failed,
            _ if pod::is_terminating(pod) => State::Terminating,
            _ if finding.fault != Fault::None => State::Degraded,
            _ if finding.cause == Cause::Ready => State::Ready,
            _ => State::Progressing,
        };
        Self { state, finding, also }
    }
}
