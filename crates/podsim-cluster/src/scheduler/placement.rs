//! Which pod is where: the scheduler's picture of the cluster.
//!
//! Pods with one [`Profile`] form a group, so a selector is run once for all the replicas.

use std::{collections::BTreeMap, sync::Arc};

use podsim_kube::{Selector, fit::PodRef};

use super::{
    nodes::{NodeId, Nodes},
    pods::{Profile, Tenant},
};
use crate::{
    frame::{Key, Lookup},
    label_index::{Labelled, Labels, Selecting},
};

/// The pods of one group on one node.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Count {
    pub all: i64,
    /// Those that are not terminating.
    pub staying: i64,
}

#[derive(Debug)]
pub(super) struct Group {
    pub profile: Arc<Profile>,
    pub on_nodes: BTreeMap<NodeId, Count>,
}

type GroupId = u64;

#[derive(Default)]
pub(super) struct Placement {
    pub nodes: Nodes,
    pub namespace_labels: BTreeMap<Arc<str>, Labels>,
    /// Waiting pods that have been promised a node, by that node.
    pub nominees: BTreeMap<NodeId, BTreeMap<Key, Tenant>>,
    homes: Lookup<Key, NodeId>,
    tenants: BTreeMap<NodeId, BTreeMap<Key, Box<Tenant>>>,
    priorities: BTreeMap<i32, i64>,
    claim_users: BTreeMap<Key, i64>,
    group_ids: BTreeMap<Arc<Profile>, GroupId>,
    groups: BTreeMap<GroupId, Group>,
    next_group: GroupId,
    by_labels: Labelled<GroupId>,
    by_terms: Selecting<GroupId>,
}

impl Placement {
    pub fn add(&mut self, node: NodeId, mut pod: Tenant) {
        if let Some((shared, _)) = self.group_ids.get_key_value(&pod.profile) {
            pod.profile = shared.clone();
        }
        self.shift(node, &pod, 1);
        self.homes.insert(pod.key.clone(), node);
        self.tenants.entry(node).or_default().insert(pod.key.clone(), Box::new(pod));
    }

    pub fn remove(&mut self, key: &Key) -> Option<(NodeId, Tenant)> {
        let node = self.homes.remove(key)?;
        let pod = self.tenants.get_mut(&node)?.remove(key)?;
        self.shift(node, &pod, -1);
        Some((node, *pod))
    }

    pub fn get_mut(&mut self, key: &Key) -> Option<&mut Tenant> {
        self.tenants.get_mut(self.homes.get(key)?)?.get_mut(key).map(Box::as_mut)
    }

    pub fn tenants(&self, node: NodeId) -> impl Iterator<Item = &Tenant> {
        self.tenants.get(&node).into_iter().flat_map(BTreeMap::values).map(Box::as_ref)
    }

    /// Whether any placed pod has a lower priority than this.
    pub fn has_pods_below(&self, priority: i32) -> bool {
        self.priorities.range(..priority).next().is_some()
    }

    /// How many placed pods mount this claim.
    pub fn users_of(&self, claim: &Key) -> i64 {
        self.claim_users.get(claim).copied().unwrap_or_default()
    }

    /// At least the groups that match all the selectors.
    pub fn groups_under<'a>(
        &self,
        selectors: impl IntoIterator<Item = &'a Selector>,
    ) -> impl Iterator<Item = &Group> {
        self.by_labels.candidates(selectors).filter_map(|id| self.groups.get(id))
    }

    /// At least the groups with an affinity term that matches these labels.
    pub fn groups_with_terms_on(&self, labels: &Labels) -> impl Iterator<Item = &Group> {
        self.by_terms.candidates(labels).into_iter().filter_map(|id| self.groups.get(id))
    }

    /// A profile as affinity terms see it.
    pub fn view<'a>(&'a self, profile: &'a Profile) -> PodRef<'a> {
        static NO_LABELS: Labels = Labels::new();
        PodRef {
            namespace: &profile.namespace,
            namespace_labels: self.namespace_labels.get(&profile.namespace).unwrap_or(&NO_LABELS),
            labels: &profile.labels,
        }
    }

    fn shift(&mut self, node: NodeId, pod: &Tenant, sign: i64) {
        self.nodes.load_mut(node).shift(pod, sign);
        shift_count(&mut self.priorities, pod.priority, sign);
        for claim in &pod.claims {
            shift_count(&mut self.claim_users, Key::new(&pod.key.namespace, claim), sign);
        }
        let id = self.group_id(&pod.profile);
        let Some(group) = self.groups.get_mut(&id) else { return };
        let count = group.on_nodes.entry(node).or_default();
        count.all += sign;
        count.staying += sign * i64::from(!pod.terminating);
        if count.all == 0 {
            group.on_nodes.remove(&node);
        }
        if group.on_nodes.is_empty() {
            self.groups.remove(&id);
            self.group_ids.remove(&pod.profile);
            self.by_labels.remove(&pod.profile.labels, &id);
            selectors(&pod.profile).for_each(|selector| self.by_terms.remove(selector, &id));
        }
    }

    fn group_id(&mut self, profile: &Arc<Profile>) -> GroupId {
        *self.group_ids.entry(profile.clone()).or_insert_with(|| {
            self.next_group += 1;
            let id = self.next_group;
            self.groups.insert(id, Group { profile: profile.clone(), on_nodes: BTreeMap::new() });
            self.by_labels.insert(&profile.labels, &id);
            selectors(profile).for_each(|selector| self.by_terms.insert(selector, &id));
            id
        })
    }
}

fn selectors(profile: &Profile) -> impl Iterator<Item = &Selector> {
    let affinity = &profile.affinity;
    let preferred = affinity.preferred.iter().map(|(_, term)| term);
    let terms = affinity.required.iter().chain(&affinity.forbidden).chain(preferred);
    terms.filter_map(|term| term.selector())
}

fn shift_count<K: Ord + Clone>(counts: &mut BTreeMap<K, i64>, key: K, by: i64) {
    let count = counts.entry(key.clone()).or_default();
    *count += by;
    if *count == 0 {
        counts.remove(&key);
    }
}
