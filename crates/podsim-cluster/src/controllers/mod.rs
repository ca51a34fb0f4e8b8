//! The built-in controllers. `docs/controllers.md` says what those for workloads model, and
//! `docs/cluster.md` the others.

mod common;
mod cron_job;
mod daemon_set;
mod definitions;
mod deployment;
pub(crate) mod disruption;
mod endpoints;
mod garbage;
mod job;
mod namespace;
mod nodes;
mod objects;
pub(crate) mod pod_status;
mod replica_set;
pub(crate) mod selections;
mod service_account;
mod stateful_set;
pub(crate) mod storage;
#[cfg(test)]
mod tests;
mod tokens;

use crate::{
    BuiltIn,
    frame::{Context, Slot},
};
use common::Runner;
pub(crate) use definitions::Definitions;
use objects::{controller_reference, edit_list, put_condition, put_status_condition};
pub(crate) use objects::{resource_of, selector_of};

/// The components that make up `part`, if it is a controller.
pub(crate) fn components(part: BuiltIn, cx: &Context) -> Vec<Slot> {
    match part {
        BuiltIn::ReplicaSet => vec![Runner::<replica_set::ReplicaSets>::slot(cx)],
        BuiltIn::Deployment => vec![Runner::<deployment::Deployments>::slot(cx)],
        BuiltIn::StatefulSet => vec![Runner::<stateful_set::StatefulSets>::slot(cx)],
        BuiltIn::DaemonSet => vec![Runner::<daemon_set::DaemonSets>::slot(cx)],
        BuiltIn::Job => {
            vec![Runner::<job::Jobs>::slot(cx), Slot::new(job::Strays::default(), cx)]
        }
        BuiltIn::TtlAfterFinished => vec![Runner::<job::Expiry>::slot(cx)],
        BuiltIn::CronJob => vec![Runner::<cron_job::CronJobs>::slot(cx)],
        BuiltIn::Disruption => vec![
            Slot::new(disruption::Disruption::default(), cx),
            Slot::new(disruption::StaleDisruptions::default(), cx),
        ],
        BuiltIn::GarbageCollector => vec![Slot::new(garbage::GarbageCollector::default(), cx)],
        BuiltIn::Namespace => vec![Slot::new(namespace::Namespaces::default(), cx)],
        BuiltIn::ServiceAccount => vec![
            Slot::new(service_account::ServiceAccounts::default(), cx),
            Slot::new(tokens::Tokens::default(), cx),
        ],
        BuiltIn::EndpointSlice => vec![Slot::new(endpoints::Endpoints::default(), cx)],
        BuiltIn::Storage => vec![Slot::new(storage::Storage::new(), cx)],
        BuiltIn::NodeLifecycle => vec![Slot::new(nodes::NodeLifecycle::default(), cx)],
        BuiltIn::TaintEviction => vec![Slot::new(nodes::TaintEviction::default(), cx)],
        BuiltIn::PodGarbageCollector => vec![Slot::new(nodes::PodCollector::new(), cx)],
        // The kubelet and the scheduler are no controllers.
        _ => Vec::new(),
    }
}
