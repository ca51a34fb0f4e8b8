//! The machines that a cluster runs kubelets on.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Taint;
use podsim_kube::Quantity;

/// A machine with a kubelet. By default it is `node-1`, with 4 CPUs, 16Gi and room for 110 pods.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeSpec {
    /// The name of its Node.
    pub name: String,
    /// The CPUs that pods can request.
    pub cpu: Quantity,
    /// The memory that pods can request.
    pub memory: Quantity,
    /// How many pods fit.
    pub pods: u32,
    /// Labels beside those that a kubelet sets, which they can override.
    pub labels: BTreeMap<String, String>,
    /// The taints that it registers with.
    pub taints: Vec<Taint>,
    /// Its other resources, such as `example.com/gpu`. `ephemeral-storage` is 100Gi unless given.
    pub resources: BTreeMap<String, Quantity>,
}

impl NodeSpec {
    /// The default machine under another name.
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            cpu: Quantity::from_units(4),
            memory: Quantity::from_bytes(16 << 30),
            pods: 110,
            labels: BTreeMap::new(),
            taints: Vec::new(),
            resources: BTreeMap::new(),
        }
    }
}

impl Default for NodeSpec {
    fn default() -> Self {
        Self::named("node-1")
    }
}
