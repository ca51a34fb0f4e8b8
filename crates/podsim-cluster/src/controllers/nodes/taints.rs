//! The taints that stand for a node's conditions.

use k8s_openapi::api::core::v1::{Node, NodeCondition, Taint};
use podsim_apiserver::ResourceId;
use serde_json::{Value, json};

use crate::{
    controllers::edit_list,
    frame::{Client, Worked, ignore_not_found, time},
};

pub(super) const NOT_READY: &str = "node.kubernetes.io/not-ready";
pub(super) const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const CORDONED: &str = "node.kubernetes.io/unschedulable";

/// A condition's type and status, and the key of its taint.
const FOR_CONDITIONS: [(&str, &str, &str); 6] = [
    ("Ready", "False", NOT_READY),
    ("Ready", "Unknown", UNREACHABLE),
    ("MemoryPressure", "True", "node.kubernetes.io/memory-pressure"),
    ("DiskPressure", "True", "node.kubernetes.io/disk-pressure"),
    ("PIDPressure", "True", "node.kubernetes.io/pid-pressure"),
    ("NetworkUnavailable", "True", "node.kubernetes.io/network-unavailable"),
];

pub(super) fn of(node: &Node) -> &[Taint] {
    node.spec.as_ref().and_then(|spec| spec.taints.as_deref()).unwrap_or_default()
}

pub(super) fn condition<'a>(node: &'a Node, type_: &str) -> Option<&'a NodeCondition> {
    node.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == type_)
}

/// A change to the taints of one effect.
pub(super) struct Retaint {
    effect: &'static str,
    add: Vec<&'static str>,
    remove: Vec<&'static str>,
}

impl Retaint {
    /// What makes the `NoSchedule` taints agree with the node's conditions and its cordon.
    pub fn for_scheduling(node: &Node) -> Option<Self> {
        let is_cordoned = node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true));
        let wanted = FOR_CONDITIONS.map(|(type_, status, key)| {
            (key, condition(node, type_).is_some_and(|condition| condition.status == status))
        });
        Self::towards(of(node), "NoSchedule", wanted.into_iter().chain([(CORDONED, is_cordoned)]))
    }

    /// What leaves the node with this `NoExecute` taint for its health, or with none.
    pub fn for_eviction(taints: &[Taint], wanted: Option<&str>) -> Option<Self> {
        let keys = [NOT_READY, UNREACHABLE].map(|key| (key, wanted == Some(key)));
        Self::towards(taints, "NoExecute", keys.into_iter())
    }

    /// Whether it taints a node that had no such taint.
    pub fn only_adds(&self) -> bool {
        self.remove.is_empty()
    }

    fn towards(
        taints: &[Taint],
        effect: &'static str,
        wanted: impl Iterator<Item = (&'static str, bool)>,
    ) -> Option<Self> {
        let mut change = Self { effect, add: Vec::new(), remove: Vec::new() };
        for (key, is_wanted) in wanted {
            if is_wanted != taints.iter().any(|taint| taint.key == key && taint.effect == effect) {
                if is_wanted { &mut change.add } else { &mut change.remove }.push(key);
            }
        }
        (!change.add.is_empty() || !change.remove.is_empty()).then_some(change)
    }

    pub async fn apply(&self, cx: &Client, node: &str) -> Worked {
        let is_removed = |taint: &Value| {
            taint["effect"] == self.effect && self.remove.iter().any(|key| taint["key"] == *key)
        };
        let new =
            |key| json!({"key": key, "effect": self.effect, "timeAdded": time::stamp(cx.now)});
        let edited = cx.writer.edit(&ResourceId::NODES, "", node, None, |node| {
            edit_list(&mut node["spec"], "taints", |taints| {
                taints.retain(|taint| !is_removed(taint));
                taints.extend(self.add.iter().map(new));
            });
        });
        ignore_not_found(edited.await)
    }
}
