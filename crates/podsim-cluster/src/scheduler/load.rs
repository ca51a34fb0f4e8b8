//! Resources as plain integers: what a pod asks for, and what a node's pods add up to.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodSpec;
use podsim_kube::{Quantity, Resources, fit::HostPort, pod};

use super::{pods::Tenant, rejection::Rejection};

/// What a container without a request counts for in scores, so that such pods spread too.
const NOMINAL_CPU_MILLIS: i64 = 100;
const NOMINAL_MEMORY_BYTES: i64 = 200 << 20;

/// An amount of each resource.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Amounts {
    pub cpu_millis: i64,
    pub memory_bytes: i64,
    pub pods: i64,
    /// Ephemeral storage, huge pages and extended resources; none is zero.
    others: BTreeMap<String, i64>,
}

impl Amounts {
    pub fn of(resources: &Resources) -> Self {
        let mut amounts = Self::default();
        for (name, amount) in resources.iter().filter(|(_, amount)| !amount.is_zero()) {
            match name {
                "cpu" => amounts.cpu_millis = amount.millis(),
                "memory" => amounts.memory_bytes = amount.units(),
                "pods" => amounts.pods = amount.units(),
                _ => drop(amounts.others.insert(name.to_owned(), amount.units())),
            }
        }
        amounts
    }

    fn other(&self, name: &str) -> i64 {
        self.others.get(name).copied().unwrap_or_default()
    }

    fn shift(&mut self, by: &Self, sign: i64) {
        let shift = |total: &mut i64, amount: i64| {
            *total = total.saturating_add(amount.saturating_mul(sign));
        };
        shift(&mut self.cpu_millis, by.cpu_millis);
        shift(&mut self.memory_bytes, by.memory_bytes);
        shift(&mut self.pods, by.pods);
        for (name, amount) in &by.others {
            shift(self.others.entry(name.clone()).or_default(), *amount);
        }
    }
}

/// What one pod takes of a node.
#[derive(Clone, Debug)]
pub(super) struct Demand {
    pub requests: Amounts,
    /// The requests, with nominal amounts of CPU and memory where a container states none.
    pub nominal: Amounts,
}

impl Demand {
    pub fn of(spec: &PodSpec) -> Self {
        let requests = Amounts { pods: 1, ..Amounts::of(&pod::requests(spec)) };
        let mut nominal = pod::peak(spec, |container| {
            let stated = container.resources.as_ref().and_then(|r| r.requests.as_ref());
            let or = |name: &str, default| {
                let amount = stated.and_then(|stated| stated.get(name));
                (name.to_owned(), amount.map_or(default, Quantity::of))
            };
            let cpu = or("cpu", Quantity::from_millis(NOMINAL_CPU_MILLIS));
            let memory = or("memory", Quantity::from_bytes(NOMINAL_MEMORY_BYTES));
            [cpu, memory].into_iter().collect()
        });
        nominal.add(&Resources::of(spec.overhead.as_ref()));
        let nominal = Amounts::of(&nominal);
        let nominal = Amounts {
            cpu_millis: nominal.cpu_millis.max(requests.cpu_millis),
            memory_bytes: nominal.memory_bytes.max(requests.memory_bytes),
            ..Amounts::default()
        };
        Self { requests, nominal }
    }
}

/// What a node's pods take of it together.
#[derive(Clone, Debug, Default)]
pub(super) struct Load {
    pub requests: Amounts,
    pub nominal: Amounts,
    ports: Vec<HostPort>,
}

impl Load {
    /// Counts a pod in (`sign` 1) or out (-1).
    pub fn shift(&mut self, pod: &Tenant, sign: i64) {
        self.requests.shift(&pod.demand.requests, sign);
        self.nominal.shift(&pod.demand.nominal, sign);
        for port in &pod.ports {
            if sign > 0 {
                self.ports.push(port.clone());
            } else if let Some(index) = self.ports.iter().position(|open| open == port) {
                self.ports.swap_remove(index);
            }
        }
    }

    /// Whether the pod's ports are free and its requests fit.
    pub fn admits(&self, pod: &Tenant, allocatable: &Amounts) -> Result<(), Rejection> {
        if pod.ports.iter().any(|port| self.ports.iter().any(|open| open.conflicts_with(port))) {
            return Err(Rejection::Ports);
        }
        let mut lacking = self.lacking(&pod.demand.requests, allocatable);
        if lacking.next().is_some() { Err(Rejection::Resources) } else { Ok(()) }
    }

    /// The names of the resources of which too little is left.
    pub fn lacking<'a>(
        &self,
        wanted: &'a Amounts,
        allocatable: &Amounts,
    ) -> impl Iterator<Item = &'a str> {
        let used = &self.requests;
        let common = [
            ("pods", wanted.pods, used.pods, allocatable.pods),
            ("cpu", wanted.cpu_millis, used.cpu_millis, allocatable.cpu_millis),
            ("memory", wanted.memory_bytes, used.memory_bytes, allocatable.memory_bytes),
        ];
        let others = (wanted.others.iter()).map(|(name, amount)| {
            (name.as_str(), *amount, used.other(name), allocatable.other(name))
        });
        common.into_iter().chain(others).filter_map(|(name, wanted, used, capacity)| {
            (wanted > 0 && wanted > capacity.saturating_sub(used)).then_some(name)
        })
    }
}
