//! Whether a node takes a pod that was bound to it, which need not have passed the scheduler.

use k8s_openapi::api::core::v1::{PodSpec, Taint};
use podsim_kube::{
    Quantity, Resources,
    fit::{self, HostPort, NodeAffinity, NodeRef, Shortage},
    pod,
};

use super::{
    Kubelets, PodId,
    machine::Machine,
    pod::{Body, Stage},
    status::Phase,
    usage::Scarce,
};
use crate::frame::Context;

/// Pods of this priority and above are neither turned away nor evicted because of pressure.
const CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// What an admitted pod holds.
pub(super) struct Claim {
    requests: Vec<(String, Quantity)>,
    ports: Vec<HostPort>,
}

impl Claim {
    fn of(spec: &PodSpec, allocatable: &Resources) -> Self {
        // An extended resource that the node has never heard of may be managed elsewhere.
        let counts =
            |name: &str| !name.contains('/') || allocatable.iter().any(|(has, _)| has == name);
        let requests = pod::requests(spec);
        let requests = requests.iter().filter(|(name, _)| counts(name));
        let requests = requests.map(|(name, amount)| (name.to_owned(), amount)).collect();
        Self { requests, ports: fit::host_ports(spec) }
    }

    fn check_room(&self, others: &[&Self], allocatable: &Resources) -> Result<(), Rejection> {
        let used_of = |name: &String| {
            let all = others.iter().flat_map(|other| &other.requests);
            let amounts = all.filter(|(other, _)| other == name).map(|(_, amount)| *amount);
            amounts.fold(Quantity::default(), |sum, amount| sum + amount)
        };
        let used = self.requests.iter().map(|(name, _)| (name.clone(), used_of(name))).collect();
        let requests = self.requests.iter().cloned().collect();
        let shortages = fit::shortages(&requests, &used, others.len(), allocatable);
        let Some(Shortage { resource, requested, used, capacity }) = shortages.first() else {
            return Ok(());
        };
        let amounts = format!("requested: {requested}, used: {used}, capacity: {capacity}");
        let message = format!("Node didn't have enough resource: {resource}, {amounts}");
        Err(Rejection::new(format!("OutOf{resource}"), message))
    }
}

pub(super) struct Rejection {
    pub reason: String,
    pub message: String,
}

impl Rejection {
    fn new(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into() }
    }

    fn predicate(name: &str, cause: &str) -> Self {
        Self::new(name, format!("Predicate {name} failed: {cause}"))
    }
}

impl Kubelets {
    /// Moves a pod on from [`Stage::Arrived`], unless it is rejected.
    pub(super) fn admit(&mut self, id: PodId, pod: &Body, cx: &Context) -> Result<(), Rejection> {
        let is_over = Phase::of(&pod.status).is_some_and(Phase::is_final);
        let to_run = self.workers.get(&id).filter(|worker| !is_over && !worker.must_end());
        let claim = match to_run.and_then(|worker| self.machines.get(&worker.node)) {
            Some(machine) => {
                check_pressure(machine, pod)?;
                warn_of_unmodelled(&pod.spec, cx);
                Some(self.check_fit(machine, &pod.spec)?)
            }
            None => None,
        };
        if let Some(worker) = self.workers.get_mut(&id) {
            worker.stage = if is_over { Stage::Finished } else { Stage::Active };
            worker.claim = claim;
        }
        Ok(())
    }

    fn check_fit(&self, machine: &Machine, spec: &PodSpec) -> Result<Claim, Rejection> {
        let (name, node) = (&machine.spec.name, &machine.node);
        if spec.os.as_ref().is_some_and(|os| node.labels.get("kubernetes.io/os") != Some(&os.name))
        {
            return Err(Rejection::new(
                "PodOSNotSupported",
                "Failed to admit pod as the OS field doesn't match node OS",
            ));
        }
        let others = self.pods_on(name).filter(|(_, other)| !other.gone);
        let others: Vec<_> = others.filter_map(|(_, other)| other.claim.as_ref()).collect();
        let claim = Claim::of(spec, &node.allocatable);
        claim.check_room(&others, &node.allocatable)?;
        if !NodeAffinity::of(spec).allows(NodeRef { name, labels: &node.labels }) {
            return Err(Rejection::predicate(
                "NodeAffinity",
                "node(s) didn't match Pod's node affinity/selector",
            ));
        }
        let is_taken = |port: &HostPort| {
            others.iter().flat_map(|other| &other.ports).any(|taken| taken.conflicts_with(port))
        };
        if claim.ports.iter().any(is_taken) {
            return Err(Rejection::predicate(
                "NodePorts",
                "node(s) didn't have free ports for the requested pod ports",
            ));
        }
        if node.taints.iter().any(|taint| taint.effect == "NoExecute" && !tolerates(spec, taint)) {
            return Err(Rejection::predicate(
                "TaintToleration",
                "node(s) had taints that the pod didn't tolerate",
            ));
        }
        Ok(claim)
    }
}

pub(super) fn is_critical(spec: &PodSpec) -> bool {
    spec.priority.is_some_and(|priority| priority >= CRITICAL_PRIORITY)
}

fn tolerates(spec: &PodSpec, taint: &Taint) -> bool {
    fit::is_tolerated(taint, spec.tolerations.as_deref().unwrap_or_default())
}

/// A node short of disk takes no pods, and one short of memory none that request nothing.
fn check_pressure(machine: &Machine, Body { spec, status }: &Body) -> Result<(), Rejection> {
    if machine.pressure.is_empty() || is_critical(spec) {
        return Ok(());
    }
    let best_effort = status.qos_class.as_deref() == Some("BestEffort");
    let taint = Taint {
        key: "node.kubernetes.io/memory-pressure".into(),
        effect: "NoSchedule".into(),
        ..Taint::default()
    };
    if !machine.pressure.contains_key(&Scarce::Disk) && (!best_effort || tolerates(spec, &taint)) {
        return Ok(());
    }
    let conditions: Vec<_> =
        machine.pressure.keys().map(|scarce| scarce.condition(true).type_).collect();
    Err(Rejection::new("Evicted", format!("The node had condition: [{}]. ", conditions.join(" "))))
}

fn warn_of_unmodelled(spec: &PodSpec, cx: &Context) {
    let image_volume = spec.volumes.iter().flatten().any(|volume| volume.image.is_some());
    let shares_pids = spec.share_process_namespace == Some(true) || spec.host_pid == Some(true);
    let sysctls = spec.security_context.as_ref().is_some_and(|context| context.sysctls.is_some());
    let unmodelled = [
        (
            spec.resource_claims.is_some(),
            "spec.resourceClaims is not modelled: the pod starts without its devices",
        ),
        (image_volume, "image volumes are not modelled: they mount without a pull"),
        (
            shares_pids,
            "a shared process namespace is not modelled: `kill 1` reaches the container's own process",
        ),
        (sysctls, "spec.securityContext.sysctls is not modelled: unsafe ones are admitted too"),
    ];
    unmodelled.into_iter().filter(|(used, _)| *used).for_each(|(_, warning)| cx.warn(warning));
}
