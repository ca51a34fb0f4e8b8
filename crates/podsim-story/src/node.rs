//! The machines that a cluster runs kubelets on.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Taint;
use podsim_kube::Quantity;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use crate::form::{self, Amount, NewNode, TaintForms};
use crate::spelling::is_default;

/// A machine with a kubelet. By default it is `node-1`, with 4 CPUs, 16Gi and room for 110 pods.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["name"]))]
pub struct NodeSpec {
    /// The name of the Node.
    #[schemars(with = "NewNode", transform = |name: &mut Schema| drop(name.remove("default")))]
    pub name: String,
    /// The CPUs that pods can request.
    #[schemars(with = "Amount")]
    pub cpu: Quantity,
    /// The memory that pods can request.
    #[schemars(with = "Amount")]
    pub memory: Quantity,
    /// How many pods fit.
    pub pods: u32,
    /// Labels beside those that a kubelet sets, which they can override.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(schema_with = "form::labels")]
    pub labels: BTreeMap<String, String>,
    /// The taints that the node registers with.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<TaintForms>", extend("x-single" = true))]
    pub taints: Vec<Taint>,
    /// Other resources, such as `example.com/gpu`. `ephemeral-storage` is 100Gi unless given.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "BTreeMap<String, Amount>")]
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

    /// `count` machines like this one, called `NAME-1`, `NAME-2` and so on.
    pub fn times(&self, count: usize) -> Vec<Self> {
        (1..=count).map(|n| Self { name: format!("{}-{n}", self.name), ..self.clone() }).collect()
    }
}

impl Default for NodeSpec {
    fn default() -> Self {
        Self::named("node-1")
    }
}

/// One machine, or several that are alike.
#[derive(Deserialize, JsonSchema)]
#[schemars(title = "a node", extend("x-short" = "name"))]
#[doc(hidden)]
pub struct NodeGroup {
    /// Makes this many nodes, called `NAME-1`, `NAME-2` and so on.
    #[schemars(title = "a count", range(min = 1, max = NodeGroup::MOST_NODES))]
    count: Option<usize>,
    #[serde(flatten)]
    spec: NodeSpec,
}

impl NodeGroup {
    /// Twice what Kubernetes supports.
    pub const MOST_NODES: usize = 10_000;

    /// The machines.
    pub fn nodes(self) -> Vec<NodeSpec> {
        match self.count {
            Some(count) => self.spec.times(count),
            None => vec![self.spec],
        }
    }
}
