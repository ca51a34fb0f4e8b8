//! What is done to workloads and nodes, and how it is undone.

use std::time::Duration;

use k8s_openapi::api::core::v1::Taint;
use podsim_story::{Action, Cascade, Deletion, Process, Refused, Step, Subject, TaintChange, Wait};
use proptest::{
    prelude::*,
    sample::{Index, select},
};

use super::{
    seconds,
    workloads::{MOST_REPLICAS, Workload},
};

#[derive(Clone, Debug)]
pub(super) struct Disturbance {
    /// The time that passes before it.
    after: Duration,
    /// Picks the workload or the node.
    target: Index,
    what: What,
}

#[derive(Clone, Copy, Debug)]
enum What {
    Scale(u32),
    SetImage(u8),
    Undo,
    DeleteWorkload(Cascade),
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
        2 => select(&[Cascade::Background, Cascade::Foreground, Cascade::Orphan][..]).prop_map(DeleteWorkload),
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

    pub fn steps(&self, nodes: usize, workloads: &[Workload]) -> [Step; 2] {
        let (node, workload) = (self.node(nodes), self.target.get(workloads));
        let (subject, container) = (workload.subject(), Some("main".to_owned()));
        let what = match self.what {
            What::Scale(_) if !workload.has_replicas() => What::EvictPods,
            What::Undo | What::SetImage(_) if workload.is_job() => What::KillPod,
            // A pod and the claim that it owns would wait for each other, in Kubernetes too.
            What::DeleteWorkload(Cascade::Foreground) if workload.hands_claims_to_pods() => {
                What::DeleteWorkload(Cascade::Background)
            }
            what => what,
        };
        let delete = |subject, force, cascade| Action::Delete {
            subject,
            options: Deletion { force, cascade, grace_period: None },
        };
        let action = match what {
            What::Scale(replicas) => Action::Scale { subject, replicas },
            What::SetImage(tag) => {
                Action::SetImage { subject, container, image: format!("{}:{tag}", workload.name) }
            }
            What::Undo => Action::Undo { subject, to_revision: None },
            What::DeleteWorkload(cascade) => delete(subject, false, cascade),
            What::DeletePod { force } => delete(workload.pods(Some(1)), force, Cascade::Background),
            What::EvictPods => Action::Evict(workload.pods(None)),
            What::KillPod => Action::Kill(Process { subject: workload.pods(Some(1)), container }),
            What::StopNode => Action::StopNode(node),
            What::StartNode => Action::StartNode(node),
            What::DeleteNode => delete(Subject::named("node", node), false, Cascade::Background),
            What::RemoveNode => Action::RemoveNode(node),
            What::Cordon => Action::Cordon(node),
            What::Taint => {
                let (key, value, effect) =
                    ("broken".into(), Some("yes".into()), "NoExecute".into());
                let change = TaintChange::Add(Taint { key, value, effect, time_added: None });
                Action::Taint { node, change }
            }
        };
        // What an earlier step removed, or a budget guards, cannot be disturbed.
        [Action::Wait(Wait::For(self.after)).into(), action.refused(Refused::Maybe)]
    }

    /// What it takes for the cluster to settle afterwards, if anything.
    pub fn remedy(&self, nodes: usize) -> Option<Step> {
        matches!(self.what, What::StopNode)
            .then(|| Action::StartNode(self.node(nodes)).refused(Refused::Maybe))
    }
}
