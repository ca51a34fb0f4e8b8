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

use crate::{BuiltIn, frame::Component};
use common::{MANAGER, Runner};
pub(crate) use objects::resource_of;
use objects::{
    controller_reference, delete, edit, edit_list, put_condition, put_status_condition,
    remove_finalizer,
};

/// The components that make up `part`, if it is a controller.
pub(crate) fn components(part: BuiltIn, server: &ApiServer) -> Vec<Box<dyn Component>> {
    match part {
        BuiltIn::ReplicaSet => vec![Runner::<replica_set::ReplicaSets>::boxed(server)],
        BuiltIn::Deployment => vec![Runner::<deployment::Deployments>::boxed(server)],
        BuiltIn::StatefulSet => vec![Runner::<stateful_set::StatefulSets>::boxed(server)],
        BuiltIn::DaemonSet => vec![Runner::<daemon_set::DaemonSets>::boxed(server)],
        BuiltIn::Job => {
            vec![Runner::<job::Jobs>::boxed(server), Box::new(job::Strays::new(server))]
        }
        BuiltIn::TtlAfterFinished => vec![Runner::<job::Expiry>::boxed(server)],
        BuiltIn::CronJob => vec![Runner::<cron_job::CronJobs>::boxed(server)],
        BuiltIn::Disruption => vec![
            Box::new(disruption::Disruption::new(server)),
            Box::new(disruption::StaleDisruptions::new(server)),
        ],
        BuiltIn::GarbageCollector => vec![Box::new(garbage::GarbageCollector::new(server))],
        BuiltIn::Namespace => vec![Box::new(namespace::Namespaces::new(server))],
        BuiltIn::ServiceAccount => vec![Box::new(service_account::ServiceAccounts::new(server))],
        BuiltIn::EndpointSlice => vec![Box::new(endpoints::Endpoints::new(server))],
        BuiltIn::Storage => vec![Box::new(storage::Storage::new(server))],
        BuiltIn::NodeLifecycle => vec![Box::new(nodes::NodeLifecycle::new(server))],
        BuiltIn::TaintEviction => vec![Box::new(nodes::TaintEviction::new(server))],
        BuiltIn::PodGarbageCollector => vec![Box::new(nodes::PodCollector::new(server))],
        // The kubelet and the scheduler are no controllers.
        _ => Vec::new(),
    }
}
