//! What a cycle has spent of its limits, of the disruption budgets and of each owner's replicas.

use std::collections::{BTreeMap, BTreeSet};

use podsim_kube::any_version::or_default;
use podsim_kube::pod;

use crate::memory::Charge;
use crate::model::{Model, key};
use crate::{Candidate, Limit, Obstacle};

/// How many evictions count against a policy's limits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spent {
    /// In all.
    pub total: usize,
    /// By the node's name. Pods that have no node are not among these.
    pub nodes: BTreeMap<String, usize>,
    /// By namespace.
    pub namespaces: BTreeMap<String, usize>,
}

impl Spent {
    pub(crate) fn shift(&mut self, namespace: &str, node: Option<&str>, change: isize) {
        shift(&mut self.total, change);
        for (counts, name) in [(&mut self.namespaces, Some(namespace)), (&mut self.nodes, node)] {
            let Some(name) = name else { continue };
            let count = counts.entry(name.to_owned()).or_default();
            shift(count, change);
            if *count == 0 {
                counts.remove(name);
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Ledger<'a> {
    pub spent: Spent,
    /// The UIDs and nodes of the pods that earlier cycles have been charged for.
    paid: BTreeSet<(&'a str, Option<&'a str>)>,
    /// By the budget's place in the snapshot.
    budgets: BTreeMap<usize, usize>,
    /// Live pods that stay, by their owner's UID.
    replicas: BTreeMap<&'a str, usize>,
}

impl<'a> Ledger<'a> {
    pub fn of(model: &Model<'a>, charges: &'a [Charge]) -> Self {
        let mut ledger = Self::default();
        model.pods.iter().for_each(|pod| ledger.count_replica(pod, 1));
        for Charge { uid, namespace, node, .. } in charges {
            ledger.spent.shift(namespace, node.as_deref(), 1);
            ledger.paid.insert((uid, node.as_deref()));
        }
        ledger
    }

    pub fn replicas(&self, owner: &str) -> usize {
        self.replicas.get(owner).copied().unwrap_or(0)
    }

    pub fn count_replica(&mut self, pod: &Candidate<'a>, change: isize) {
        for owner in pod.owners().iter().filter(|_| pod::is_live(pod.pod)) {
            shift(self.replicas.entry(&owner.uid).or_default(), change);
        }
    }

    pub fn is_paid(&self, pod: &Candidate<'_>) -> bool {
        self.paid.contains(&(pod.uid(), pod::node_name(pod.pod)))
    }

    /// Books an eviction, or with -1 takes it back.
    pub fn charge(&mut self, pod: &Candidate<'a>, budget: Option<usize>, change: isize) {
        if !self.is_paid(pod) {
            self.spent.shift(pod.namespace, pod::node_name(pod.pod), change);
        }
        if let Some(budget) = budget {
            shift(self.budgets.entry(budget).or_default(), change);
        }
    }

    pub fn check(&self, limits: &[(Limit, usize)], pod: &Candidate<'_>) -> Result<(), Obstacle> {
        let of = |counts: &BTreeMap<String, usize>, key: &str| *counts.get(key).unwrap_or(&0);
        let spent = |limit| match limit {
            Limit::Total => Some(self.spent.total),
            Limit::Node => pod::node_name(pod.pod).map(|node| of(&self.spent.nodes, node)),
            Limit::Namespace => Some(of(&self.spent.namespaces, pod.namespace)),
        };
        let own = usize::from(self.is_paid(pod));
        let is_reached = |(limit, most): &&_| spent(*limit).is_some_and(|it| it - own >= *most);
        limits.iter().find(is_reached).map_or(Ok(()), |(limit, _)| Err(Obstacle::Limit(*limit)))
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
        let index = match *covering {
            [] => return Ok(None),
            [index] => index,
            _ => return Err(refusal()),
        };
        let budget = &budgets[index];
        let status = budget.status.as_ref();
        let policy =
            budget.spec.as_ref().and_then(|it| it.unhealthy_pod_eviction_policy.as_deref());
        let healthy = status.is_some_and(|it| {
            (1..=or_default::<i32>(it.current_healthy))
                .contains(&or_default::<i32>(it.desired_healthy))
        });
        if !pod::is_ready(pod.pod) && (healthy || policy == Some("AlwaysAllow")) {
            return Ok(None);
        }
        let current = status.filter(|it| it.observed_generation >= budget.metadata.generation);
        let allowed =
            current.and_then(|it| usize::try_from(or_default::<i32>(it.disruptions_allowed)).ok());
        let spent = self.budgets.get(&index).copied().unwrap_or(0);
        if spent < allowed.unwrap_or(0) { Ok(Some(index)) } else { Err(refusal()) }
    }
}

fn shift(count: &mut usize, change: isize) {
    *count = count.saturating_add_signed(change);
}
