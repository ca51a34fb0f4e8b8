//! The workload controllers. `docs/controllers.md` says what each of them models.

mod common;
mod cron_job;
mod daemon_set;
mod deployment;
mod job;
mod replica_set;
mod stateful_set;

use podsim_apiserver::ApiServer;

use crate::{BuiltIn, frame::Component};
use common::Runner;

/// The components that make up `part`, if it is a workload controller.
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
        _ => Vec::new(),
    }
}
