//! The built-in controllers. `docs/controllers.md` says what those for workloads model, and
//! `docs/cluster.md` the others.

mod common;
mod cron_job;
mod daemon_set;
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

use podsim_apiserver::ApiServer;

use crate::{BuiltIn, frame::Slot};
use common::{MANAGER, Runner};
use objects::{
    controller_reference, delete, edit, edit_list, put_condition, put_status_condition,
    remove_finalizer,
};
pub(crate) use objects::{merge, resource_of};

/// The components that make up `part`, if it is a controller.
pub(crate) fn components(part: BuiltIn, server: &ApiServer) -> Vec<Slot> {
    match part {
        BuiltIn::ReplicaSet => vec![Runner::<replica_set::ReplicaSets>::slot(server)],
        BuiltIn::Deployment => vec![Runner::<deployment::Deployments>::slot(server)],
        BuiltIn::StatefulSet => vec![Runner::<stateful_set::StatefulSets>::slot(server)],
        BuiltIn::DaemonSet => vec![Runner::<daemon_set::DaemonSets>::slot(server)],
        BuiltIn::Job => {
            vec![Runner::<job::Jobs>::slot(server), Slot::new(job::Strays::new(server))]
        }
        BuiltIn::TtlAfterFinished => vec![Runner::<job::Expiry>::slot(server)],
        BuiltIn::CronJob => vec![Runner::<cron_job::CronJobs>::slot(server)],
        BuiltIn::Disruption => vec![
            Slot::new(disruption::Disruption::new(server)),
            Slot::new(disruption::StaleDisruptions::new(server)),
        ],
        BuiltIn::GarbageCollector => vec![Slot::new(garbage::GarbageCollector::new(server))],
        BuiltIn::Namespace => vec![Slot::new(namespace::Namespaces::new(server))],
        BuiltIn::ServiceAccount => vec![Slot::new(service_account::ServiceAccounts::new(server))],
        BuiltIn::EndpointSlice => vec![Slot::new(endpoints::Endpoints::new(server))],
        BuiltIn::Storage => vec![Slot::new(storage::Storage::new(server))],
        BuiltIn::NodeLifecycle => vec![Slot::new(nodes::NodeLifecycle::new(server))],
        BuiltIn::TaintEviction => vec![Slot::new(nodes::TaintEviction::new(server))],
        BuiltIn::PodGarbageCollector => vec![Slot::new(nodes::PodCollector::new(server))],
        // The kubelet and the scheduler are no controllers.
        _ => Vec::new(),
    }
}
