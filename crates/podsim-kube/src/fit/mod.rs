//! Whether a pod may run on a node: the tests that schedulers, kubelets and evictors share.
//!
//! Each function takes only the fields that it reads, so a caller need not keep whole objects.

mod node_affinity;
mod pod_affinity;
mod ports;
mod resources;
mod taints;

pub use node_affinity::{NodeAffinity, NodeRef, node_selector_matches};
pub use pod_affinity::{PodAffinity, PodRef, PodTerm};
pub use ports::{HostPort, host_ports};
pub use resources::{Shortage, shortages};
pub use taints::{Stay, blocking_taint, is_tolerated, stay, tolerates};

#[cfg(test)]
fn parse<T: serde::de::DeserializeOwned>(value: serde_json::Value) -> T {
    serde_json::from_value(value).unwrap()
}
