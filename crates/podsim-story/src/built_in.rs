//! The parts of a cluster that can be switched off.

use std::str::FromStr;

use crate::spelling::words;

// Controllers take turns in this order, so that a pod finds its account, nodes and claims ready.
words! {
    /// A part of the cluster that can be switched off.
    pub enum BuiltIn {
        /// Runs the pods that are bound to a node.
        Kubelet = "kubelet",
        /// Gives each namespace its default ServiceAccount.
        ServiceAccount = "serviceaccount",
        /// Marks and taints silent nodes.
        NodeLifecycle = "node-lifecycle",
        /// Keeps the pods of ReplicaSets.
        ReplicaSet = "replicaset",
        /// Rolls Deployments out through ReplicaSets.
        Deployment = "deployment",
        /// Keeps the pods and claims of StatefulSets.
        StatefulSet = "statefulset",
        /// Keeps a DaemonSet's pod on each node.
        DaemonSet = "daemonset",
        /// Runs Jobs to their end.
        Job = "job",
        /// Deletes finished Jobs after `ttlSecondsAfterFinished`.
        TtlAfterFinished = "ttl-after-finished",
        /// Starts Jobs on a schedule.
        CronJob = "cronjob",
        /// Provisions and binds volumes for claims.
        Storage = "storage",
        /// Binds pods to nodes.
        Scheduler = "scheduler",
        /// Keeps the status of PodDisruptionBudgets.
        Disruption = "disruption",
        /// Deletes objects whose owners are gone.
        GarbageCollector = "garbage-collector",
        /// Empties the namespaces that are being deleted.
        Namespace = "namespace",
        /// Lists the pods of Services in EndpointSlices.
        EndpointSlice = "endpointslice",
        /// Deletes pods that do not tolerate a `NoExecute` taint.
        TaintEviction = "taint-eviction",
        /// Deletes the pods of nodes that are gone.
        PodGarbageCollector = "pod-garbage-collector",
    }
}

impl FromStr for BuiltIn {
    type Err = UnknownBuiltIn;

    /// Ignores case and hyphens, so that `ReplicaSet` and `garbageCollector` are understood too.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let plain = |name: &str| name.replace('-', "").to_ascii_lowercase();
        let found = Self::ALL.iter().find(|part| plain(part.name()) == plain(text));
        found.copied().ok_or_else(|| UnknownBuiltIn(text.to_owned()))
    }
}

/// A name that no [`BuiltIn`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a built-in controller; there are {names}", names = names())]
pub struct UnknownBuiltIn(String);

fn names() -> String {
    BuiltIn::ALL.iter().map(|part| part.name()).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_back_and_a_wrong_one_lists_the_choices() {
        for part in BuiltIn::ALL {
            assert_eq!(part.to_string().parse(), Ok(*part));
        }
        assert_eq!("garbageCollector".parse(), Ok(BuiltIn::GarbageCollector));
        let error = "kublet".parse::<BuiltIn>().unwrap_err().to_string();
        assert!(error.starts_with("\"kublet\" is not a built-in controller; there are kubelet, "));
    }
}
