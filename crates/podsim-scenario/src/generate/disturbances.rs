//! What is done to workloads and nodes, and how it is undone.

use proptest::{
    prelude::*,
    sample::{Index, select},
};
use serde_json::{Value, json};

use super::{
    seconds,
    workloads::{MOST_REPLICAS, Workload},
};

#[derive(Clone, Debug)]
pub(super) struct Disturbance {
    /// The time that passes before it.
    after: String,
    /// Picks the workload or the node.
    target: Index,
    what: What,
}

#[derive(Clone, Copy, Debug)]
enum What {
    Scale(u32),
    SetImage(u8),
    Undo,
    DeleteWorkload(&'static str),
    DeletePod { force: bool },
    EvictPods,
    KillPod,
    StopNode,
    StartNode,
    DeleteNode,
    RemoveNode,
    Cordon,
    Taint,
}

pub(super) fn disturbance() -> impl Strategy<Value = Disturbance> {
    use What::*;
    let what = prop_oneof![
        2 => (0..=2 * MOST_REPLICAS).prop_map(Scale),
        2 => (1..4u8).prop_map(SetImage),
        2 => select(&["background", "foreground", "orphan"][..]).prop_map(DeleteWorkload),
        2 => any::<bool>().prop_map(|force| DeletePod { force }),
        9 => select(&[Undo, EvictPods, KillPod, StopNode, StartNode, DeleteNode, RemoveNode, Cordon, Taint][..]),
    ];
    let after = prop_oneof![3 => seconds(20), 1 => seconds(400)];
    (after, any::<Index>(), what).prop_map(|(after, target, what)| Disturbance {
        after,
        target,
        what,
    })
}

impl Disturbance {
    fn node(&self, nodes: usize) -> String {
        format!("node-{}", 1 + self.target.index(nodes))
    }

    pub fn steps(&self, nodes: usize, workloads: &[Workload]) -> [Value; 2] {
        let (node, workload) = (self.node(nodes), self.target.get(workloads));
        let (object, selector) = (workload.reference(), workload.selector());
        let what = match self.what {
            What::Scale(_) if !workload.has_replicas() => What::EvictPods,
            What::Undo | What::SetImage(_) if workload.is_job() => What::KillPod,
            // A pod and the claim that it owns would wait for each other, in Kubernetes too.
            What::DeleteWorkload("foreground") if workload.hands_claims_to_pods() => {
                What::DeleteWorkload("background")
            }
            what => what,
        };
        let step = match what {
            What::Scale(replicas) => json!({"scale": {"object": object, "replicas": replicas}}),
            What::SetImage(tag) => {
                json!({"setImage": {"object": object, "container": "main", "image": format!("{}:{tag}", workload.name)}})
            }
            What::Undo => json!({"undo": object}),
            What::DeleteWorkload(cascade) => {
                json!({"delete": {"object": object, "cascade": cascade}})
            }
            What::DeletePod { force } => {
                json!({"delete": {"kind": "pod", "selector": selector, "limit": 1, "force": force}})
            }
            What::EvictPods => json!({"evict": {"kind": "pod", "selector": selector}}),
            What::KillPod => {
                json!({"kill": {"kind": "pod", "selector": selector, "limit": 1, "container": "main"}})
            }
            What::StopNode => json!({"stopNode": node}),
            What::StartNode => json!({"startNode": node}),
            What::DeleteNode => json!({"delete": format!("node/{node}")}),
            What::RemoveNode => json!({"removeNode": node}),
            What::Cordon => json!({"cordon": node}),
            What::Taint => json!({"taint": {"node": node, "add": "broken=yes:NoExecute"}}),
        };
        [json!({"wait": self.after}), allowing_refusal(step)]
    }

    /// What it takes for the cluster to settle afterwards, if anything.
    pub fn remedy(&self, nodes: usize) -> Option<Value> {
        matches!(self.what, What::StopNode)
            .then(|| allowing_refusal(json!({"startNode": self.node(nodes)})))
    }
}

/// What an earlier step removed, or a budget guards, cannot be disturbed.
fn allowing_refusal(mut step: Value) -> Value {
    step["refused"] = "maybe".into();
    step
}
