//! What a cycle has spent of its limits, of the disruption budgets and of each owner's replicas.

use std::collections::BTreeMap;

use podsim_kube::pod;

use crate::model::{Model, is_live, key};
use crate::number;
use crate::{Candidate, Limit, Obstacle};

#[derive(Default)]
pub(crate) struct Ledger<'a> {
    total: usize,
    nodes: BTreeMap<&'a str, usize>,
    namespaces: BTreeMap<&'a str, usize>,
    /// By the budget's place in the snapshot.
    budgets: BTreeMap<usize, usize>,
    /// Live pods that stay, by their owner's UID.
    replicas: BTreeMap<&'a str, usize>,
}

impl<'a> Ledger<'a> {
    pub fn of(model: &Model<'a>) -> Self {
        let mut ledger = Self::default();
        model.pods.iter().for_each(|pod| ledger.count_replica(pod, 1));
        ledger
    }

    pub fn replicas(&self, owner: &str) -> usize {
        self.replicas.get(owner).copied().unwrap_or(0)
    }

    pub fn count_replica(&mut self, pod: &Candidate<'a>, change: isize) {
        for owner in pod.owners().iter().filter(|_| is_live(pod.pod)) {
            shift(self.replicas.entry(&owner.uid).or_default(), change);
        }
    }

    /// Books an eviction, or with -1 takes it back.
    pub fn charge(&mut self, pod: &Candidate<'a>, budget: Option<usize>, change: isize) {
        shift(&mut self.total, change);
        shift(self.namespaces.entry(pod.namespace).or_default(), change);
        if let Some(node) = pod::node_name(pod.pod) {
            shift(self.nodes.entry(node).or_default(), change);
        }
        if let Some(budget) = budget {
            shift(self.budgets.entry(budget).or_default(), change);
        }
    }

    pub fn check(&self, limits: &[(Limit, usize)], pod: &Candidate<'_>) -> Result<(), Obstacle> {
        let of = |counts: &BTreeMap<&str, usize>, key: &str| counts.get(key).copied().unwrap_or(0);
        let spent = |limit| match limit {
            Limit::Total => Some(self.total),
            Limit::Node => pod::node_name(pod.pod).map(|node| of(&self.nodes, node)),
            Limit::Namespace => Some(of(&self.namespaces, pod.namespace)),
        };
        let reached = limits.iter().find(|(limit, most)| spent(*limit) >= Some(*most));
        reached.map_or(Ok(()), |(limit, _)| Err(Obstacle::Limit(*limit)))
    }

    /// The budget that the API server would charge for this eviction, or its refusal.
    pub fn budget(
        &self,
        pod: &Candidate<'_>,
        model: &Model<'_>,
    ) -> Result<Option<usize>, Obstacle> {
        if pod::is_terminal(pod.pod) || pod::phase(pod.pod) == "Pending" {
            return Ok(None);
        }
        let budgets = &model.snapshot.budgets;
        let covering = model.budgets_of(pod);
        let refusal = || {
            let mut names: Vec<_> =
                covering.iter().map(|it| key(&budgets[*it].metadata).1).collect();
            names.sort_unstable();
            Obstacle::Budget(names.join(", overlapping "))
        };
        let index = match covering[..] {
            [] => return Ok(None),
            [index] => index,
            _ => return Err(refusal()),
        };
        let budget = &budgets[index];
        let status = budget.status.as_ref();
        let policy =
            budget.spec.as_ref().and_then(|it| it.unhealthy_pod_eviction_policy.as_deref());
        let healthy = status.is_some_and(|it| {
            (1..=number(it.current_healthy)).contains(&number(it.desired_healthy))
        });
        if !pod::is_ready(pod.pod) && (healthy || policy == Some("AlwaysAllow")) {
            return Ok(None);
        }
        let current = status.filter(|it| it.observed_generation >= budget.metadata.generation);
        let allowed = current.and_then(|it| usize::try_from(number(it.disruptions_allowed)).ok());
        let spent = self.budgets.get(&index).copied().unwrap_or(0);
        if spent < allowed.unwrap_or(0) { Ok(Some(index)) } else { Err(refusal()) }
    }
}

fn shift(count: &mut usize, change: isize) {
    *count = count.saturating_add_signed(change);
}
