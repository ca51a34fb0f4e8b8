//! The filters, in the order in which Kubernetes runs them, for one waiting pod.

use k8s_openapi::api::core::v1::Taint;
use podsim_kube::fit;

use super::{
    affinity::{self, Neighbours},
    load::Load,
    nodes::NodeId,
    placement::Placement,
    pods::{Candidate, Tenant},
    rejection::{Reason, Rejection, Summary},
    spread::Limits,
    volumes::Volumes,
};

pub(super) struct Filters<'a> {
    pub placement: &'a Placement,
    pub pod: &'a Candidate,
    volumes: &'a Volumes,
    limits: Limits<'a>,
    neighbours: Neighbours<'a>,
}

/// One node as it would be with some pods added or taken away.
#[derive(Clone)]
pub(super) struct WhatIf {
    node: NodeId,
    load: Load,
    shifts: Shifts,
}

#[derive(Clone, Default)]
struct Shifts {
    rivals: i64,
    spread: Vec<i64>,
    affinity: affinity::Shift,
}

impl<'a> Filters<'a> {
    pub fn new(placement: &'a Placement, pod: &'a Candidate, volumes: &'a Volumes) -> Self {
        let limits = Limits::count(placement, pod);
        let neighbours = Neighbours::count(placement, &pod.tenant.profile);
        Self { placement, pod, volumes, limits, neighbours }
    }

    /// Whether the pod may go on the node as it is.
    pub fn check(&self, node: NodeId) -> Result<(), Rejection> {
        if self.placement.nominees.contains_key(&node) {
            return self.check_if(&self.what_if(node));
        }
        self.run(node, &self.placement.nodes[node].load, &Shifts::default())
    }

    pub fn what_if(&self, node: NodeId) -> WhatIf {
        WhatIf { node, load: self.placement.nodes[node].load.clone(), shifts: Shifts::default() }
    }

    /// Imagines `other` onto the node (`sign` 1) or off it (-1).
    pub fn shift(&self, what_if: &mut WhatIf, other: &Tenant, sign: i64) {
        let WhatIf { node, load, shifts } = what_if;
        load.shift(other, sign);
        shifts.rivals += sign * self.volumes.rivalry(other);
        self.limits.shift(&mut shifts.spread, &other.profile, sign * i64::from(!other.terminating));
        self.neighbours.shift(&mut shifts.affinity, *node, &other.profile, sign);
    }

    /// The pod must fit both if the node's nominees come and if they do not.
    pub fn check_if(&self, what_if: &WhatIf) -> Result<(), Rejection> {
        let crowded = self.with_nominees(what_if);
        crowded.iter().chain([what_if]).try_for_each(|it| self.run(it.node, &it.load, &it.shifts))
    }

    /// Whether the pod might pass once other pods have left the node.
    pub fn preemption_may_help(&self, node: NodeId, rejection: Rejection) -> bool {
        let (wanted, host) = (&self.pod.tenant.demand.requests, &self.placement.nodes[node]);
        let outgrows_node =
            || Load::default().lacking(wanted, &host.traits.allocatable).any(|name| name != "pods");
        rejection.yields_to_preemption() && !(rejection == Rejection::Resources && outgrows_node())
    }

    /// Adds the reasons for this rejection to a summary.
    pub fn explain(&self, what_if: &WhatIf, rejection: Rejection, summary: &mut Summary<'a>) {
        if rejection != Rejection::Resources {
            return summary.add(Reason::Text(rejection.message()), 1);
        }
        let crowded = self.with_nominees(what_if);
        let load = &crowded.as_ref().unwrap_or(what_if).load;
        let allocatable = &self.placement.nodes[what_if.node].traits.allocatable;
        for resource in load.lacking(&self.pod.tenant.demand.requests, allocatable) {
            summary.add(Reason::Lacks(resource), 1);
        }
    }

    fn with_nominees(&self, what_if: &WhatIf) -> Option<WhatIf> {
        let own = &self.pod.tenant;
        let nominees = self.placement.nominees.get(&what_if.node)?.values();
        let mut crowded = what_if.clone();
        for nominee in nominees.filter(|it| it.priority >= own.priority && it.key != own.key) {
            self.shift(&mut crowded, nominee, 1);
        }
        Some(crowded)
    }

    fn run(&self, node: NodeId, load: &Load, shifts: &Shifts) -> Result<(), Rejection> {
        let (host, pod) = (&self.placement.nodes[node], self.pod);
        if host.traits.cordoned && !fit::is_tolerated(&cordon(), &pod.tolerations) {
            return Err(Rejection::Cordoned);
        }
        if fit::blocking_taint(&host.traits.taints, &pod.tolerations).is_some() {
            return Err(Rejection::Taint);
        }
        if !pod.node_affinity.allows(host.as_ref()) {
            return Err(Rejection::NodeAffinity);
        }
        load.admits(&pod.tenant, &host.traits.allocatable)?;
        self.volumes.check(host.as_ref(), shifts.rivals)?;
        self.limits.check(node, &shifts.spread)?;
        self.neighbours.check(node, shifts.affinity)
    }
}

fn cordon() -> Taint {
    Taint {
        key: "node.kubernetes.io/unschedulable".to_owned(),
        effect: "NoSchedule".to_owned(),
        ..Taint::default()
    }
}
