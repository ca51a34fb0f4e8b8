//! Keeps the scheduler's picture true, and wakes the parked pods that a change could help.

use k8s_openapi::api::core::v1::Pod;
use podsim_apiserver::ResourceId;
use podsim_kube::pod;

use super::{
    NAME, Scheduler, affinity,
    nodes::{NodeId, Traits},
    pods::{Candidate, Profile, Tenant},
    waiting::Interest,
};
use crate::frame::{Context, Key, Observed};

impl Scheduler {
    pub(super) fn observe_change(&mut self, change: &Observed, cx: &Context) {
        let meta = &change.object.meta;
        if let Some(pod) = change.pod() {
            self.observe_pod(change.key(), pod, change.is_deletion() || pod::is_terminal(pod), cx);
        } else if let Some(node) = change.node() {
            let traits = (!change.is_deletion()).then(|| Traits::of(node));
            if self.placement.nodes.set(&meta.name, traits) {
                self.waiting.wake(Interest::Nodes, |_| true);
            }
        } else if change.is(&ResourceId::NAMESPACES) {
            let known = &mut self.placement.namespace_labels;
            if change.is_deletion() {
                known.remove(meta.name.as_str());
            } else if known.insert(meta.name.as_str().into(), meta.labels.clone()).is_some() {
                self.waiting.wake(Interest::Neighbours, |_| true);
            }
        } else if change.is(&ResourceId::PERSISTENT_VOLUME_CLAIMS) {
            self.waiting.wake(Interest::Volumes, |pod| pod.tenant.claims.contains(&meta.name));
        } else if change.is(&ResourceId::PERSISTENT_VOLUMES)
            || change.is(&ResourceId::STORAGE_CLASSES)
        {
            self.waiting.wake(Interest::Volumes, |_| true);
        } else {
            self.siblings.observe(change);
        }
    }

    fn observe_pod(&mut self, key: Key, pod: &Pod, is_over: bool, cx: &Context) {
        let Some(spec) = &pod.spec else { return };
        let node = pod::node_name(pod).filter(|_| !is_over);
        if let Some(tenant) = self.placement.get_mut(&key)
            && node.is_some()
            && tenant.is_current(pod)
        {
            return tenant.follow_status(pod);
        }
        let is_ours = spec.scheduler_name.as_deref().is_none_or(|name| name == NAME);
        let is_gated = spec.scheduling_gates.as_ref().is_some_and(|gates| !gates.is_empty());
        if node.is_none() && !is_over && is_ours && !is_gated && !pod::is_terminating(pod) {
            if spec.resource_claims.as_ref().is_some_and(|claims| !claims.is_empty()) {
                cx.warn("the scheduler ignores a pod's resourceClaims: devices are not modelled");
            }
            if !self.waiting.get(&key).is_some_and(|known| known.tenant.is_current(pod)) {
                self.waiting.insert(Candidate::of(key, pod, spec));
            }
            return;
        }

        self.nominate(&key, None);
        let waited = self.waiting.get(&key).filter(|known| known.tenant.is_current(pod)).cloned();
        self.waiting.remove(&key);
        self.retries.remove(&key);
        let old = self.placement.remove(&key);
        let new = node.map(|name| {
            let mut tenant =
                waited.map_or_else(|| Tenant::of(key, pod, spec), |it| it.tenant.clone());
            tenant.follow_status(pod);
            (self.placement.nodes.id(name), tenant)
        });
        match (&old, &new) {
            (Some((_, old)), Some((_, new)))
                if old.profile == new.profile && old.demand.requests == new.demand.requests =>
            {
                // A terminating pod no longer counts towards a spread. Nominees wait until it is gone.
                let nominees = &self.placement.nominees;
                self.waiting.wake(Interest::Spread, |pod| {
                    pod.spreads_from(&old.profile)
                        && !nominees.values().any(|pods| pods.contains_key(&pod.tenant.key))
                });
            }
            _ => {
                old.iter().for_each(|(node, old)| self.departed(*node, old));
                new.iter().for_each(|(_, new)| self.arrived(&new.profile));
            }
        }
        new.into_iter().for_each(|(node, new)| self.placement.add(node, new));
    }

    /// Promises a waiting pod a node, or takes the promise back.
    pub(super) fn nominate(&mut self, key: &Key, node: Option<NodeId>) {
        let before = self.waiting.nominated(key);
        if before == node {
            return;
        }
        self.waiting.set_nominated(key, node);
        let Some(pod) = self.waiting.get(key).cloned() else { return };
        if let Some(before) = before {
            self.placement.nominees.retain(|node, pods| {
                *node != before || pods.remove(key).is_none() || !pods.is_empty()
            });
            self.departed(before, &pod.tenant);
        }
        if let Some(node) = node {
            self.placement
                .nominees
                .entry(node)
                .or_default()
                .insert(key.clone(), pod.tenant.clone());
        }
    }

    fn arrived(&mut self, other: &Profile) {
        let placement = &self.placement;
        let is_wanted = |pod: &Candidate| affinity::wants(placement, &pod.tenant.profile, other);
        self.waiting.wake(Interest::Neighbours, is_wanted);
        self.waiting.wake(Interest::Spread, |pod| pod.spreads_from(other));
    }

    fn departed(&mut self, node: NodeId, other: &Tenant) {
        if self.waiting.offer_room() {
            self.freed.insert(node);
        }
        self.waiting.wake(Interest::Spread, |pod| pod.spreads_from(&other.profile));
        let placement = &self.placement;
        let minds = |one: &Profile, other: &Profile| {
            let mut terms = one.affinity.forbidden.iter().chain(&one.affinity.required);
            terms.any(|term| term.selects(placement.view(other)))
        };
        self.waiting.wake(Interest::Neighbours, |pod| {
            minds(&pod.tenant.profile, &other.profile) || minds(&other.profile, &pod.tenant.profile)
        });
        if !other.claims.is_empty() {
            self.waiting.wake(Interest::Volumes, |_| true);
        }
    }

    /// Whether a pod that lacked room may gain by what other pods have left since.
    pub(super) fn gains_room(&self, pod: &Candidate) -> bool {
        let (tenant, placement) = (&pod.tenant, &self.placement);
        let may_preempt = pod.may_preempt && placement.has_pods_below(tenant.priority);
        let nominated = self.waiting.nominated(&tenant.key);
        self.freed.iter().any(|node| {
            let host = &placement.nodes[*node];
            nominated == Some(*node)
                || host.load.admits(tenant, &host.traits.allocatable).is_ok()
                || (may_preempt && placement.tenants(*node).any(|it| it.priority < tenant.priority))
        })
    }
}
