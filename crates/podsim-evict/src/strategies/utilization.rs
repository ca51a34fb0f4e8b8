//! `LowNodeUtilization` relieves busy nodes, and `HighNodeUtilization` empties idle ones.

use std::collections::BTreeMap;

use podsim_kube::{Resources, pod};

use crate::policy::NO_PROMETHEUS;
use crate::protections::forbid;
use crate::{Args, Candidate, Cycle, Input, Obstacle, Strategy, Usage};

type Percents = BTreeMap<String, f64>;

fn read_percents(args: &Args<'_>, key: &'static str) -> Percents {
    let percents: Option<Percents> = args.require(key);
    if percents
        .as_ref()
        .is_some_and(|it| it.is_empty() || it.values().any(|p| !(0.0..=100.0).contains(p)))
    {
        args.complain(key, "name at least one resource, each with a percentage from 0 to 100");
    }
    percents.unwrap_or_default()
}

fn amount(resources: &Resources, name: &str) -> i64 {
    if name == "cpu" { resources.get(name).millis() } else { resources.get(name).units() }
}

fn measured(usage: Usage, name: &str) -> Option<i64> {
    match name {
        "cpu" => Some(usage.millicores),
        "memory" => Some(usage.bytes),
        _ => None,
    }
}

/// What the two strategies share.
struct Gauge {
    low: Percents,
    min_idle_nodes: usize,
    spared_namespaces: Vec<String>,
    by_metrics: bool,
}

/// A node's use and capacity of each resource that the thresholds name, in their order.
struct Load {
    node: usize,
    used: Vec<i64>,
    capacity: Vec<i64>,
}

impl Load {
    fn percents(&self) -> impl Iterator<Item = f64> {
        let percent = |(used, all): (&i64, &i64)| {
            if *all > 0 { 100.0 * *used as f64 / *all as f64 } else { 0.0 }
        };
        self.used.iter().zip(&self.capacity).map(percent)
    }

    fn peak(&self) -> f64 {
        self.percents().fold(0.0, f64::max)
    }

    fn is_within(&self, bounds: &[f64]) -> bool {
        self.percents().zip(bounds).all(|(percent, bound)| percent <= *bound)
    }

    fn can_take(&self, pod: &[i64], bounds: &[f64]) -> bool {
        let ceilings = self.capacity.iter().zip(bounds).map(|(all, it)| it * *all as f64 / 100.0);
        let after = self.used.iter().zip(pod).map(|(used, more)| used.saturating_add(*more));
        after.zip(ceilings).all(|(after, ceiling)| after as f64 <= ceiling)
    }

    fn add(&mut self, pod: &[i64], sign: i64) {
        for (used, amount) in self.used.iter_mut().zip(pod) {
            *used = used.saturating_add(amount.saturating_mul(sign));
        }
    }
}

/// The nodes that may take pods, each up to the percentages in `bounds`.
struct Destinations {
    nodes: Vec<usize>,
    loads: BTreeMap<usize, Load>,
    bounds: Vec<f64>,
}

impl Destinations {
    fn new(loads: Vec<Load>, bounds: Vec<f64>) -> Self {
        let nodes = loads.iter().map(|load| load.node).collect();
        Self { nodes, loads: loads.into_iter().map(|load| (load.node, load)).collect(), bounds }
    }

    fn add(&mut self, node: Option<usize>, size: &[i64], sign: i64) {
        if let Some(load) = node.and_then(|node| self.loads.get_mut(&node)) {
            load.add(size, sign);
        }
    }
}

impl Gauge {
    fn read(args: &Args<'_>) -> Self {
        Self {
            low: read_percents(args, "thresholds"),
            min_idle_nodes: args.get("numberOfNodes").unwrap_or(0),
            spared_namespaces: args.section("evictableNamespaces").list("exclude"),
            by_metrics: false,
        }
    }

    fn sample(&self, cycle: &Cycle<'_>, pod: &Candidate<'_>) -> Option<Usage> {
        let metrics = cycle.snapshot().metrics.as_ref().filter(|_| self.by_metrics)?;
        metrics.pods.get(&(pod.namespace.to_owned(), pod.name.to_owned())).copied()
    }

    fn size(&self, cycle: &Cycle<'_>, pod: &Candidate<'_>) -> Vec<i64> {
        let sample = self.sample(cycle, pod);
        let of = |name: &String| match sample.and_then(|usage| measured(usage, name)) {
            Some(amount) => amount,
            None if name == "pods" => 1,
            None => amount(pod.requests(), name),
        };
        self.low.keys().map(of).collect()
    }

    /// The load of each node once the pods that are leaving have moved.
    fn loads(&self, cycle: &mut Cycle<'_>) -> Vec<Load> {
        let (model, mut loads) = (cycle.model, Vec::new());
        for &node in cycle.hosts {
            let host = &model.hosts[node];
            let capacity = self.low.keys().map(|name| amount(&host.allocatable, name)).collect();
            let mut load = Load { node, used: vec![0; self.low.len()], capacity };
            let residents = || host.pods.iter().map(|id| &model.pods[*id]);
            residents().for_each(|pod| load.add(&self.size(cycle, pod), 1));
            if let Some(metrics) = model.snapshot.metrics.as_ref().filter(|_| self.by_metrics) {
                let Some(usage) = metrics.nodes.get(host.at.name) else {
                    cycle.note(&format!(
                        "node {} has no measurement, and is left out",
                        host.at.name
                    ));
                    continue;
                };
                for (used, name) in load.used.iter_mut().zip(self.low.keys()) {
                    *used = measured(*usage, name).unwrap_or(*used);
                }
            }
            residents()
                .filter(|it| !cycle.stays(it))
                .for_each(|it| load.add(&self.size(cycle, it), -1));
            cycle.room.arrivals(node).for_each(|pod| load.add(&self.size(cycle, pod), 1));
            loads.push(load);
        }
        loads
    }

    /// Whether there is anything to do; if not, it says why.
    fn is_uneven(&self, cycle: &mut Cycle<'_>, idle: usize, busy: usize) -> bool {
        let why_not = match idle {
            0 => "no node is under the thresholds",
            _ if idle <= self.min_idle_nodes => {
                "no more than numberOfNodes nodes are under the thresholds"
            }
            _ if busy == 0 => "no node is busy enough",
            _ => return true,
        };
        cycle.note(why_not);
        false
    }

    fn pods<'a>(cycle: &Cycle<'a>, node: usize) -> Vec<&'a Candidate<'a>> {
        let model = cycle.model;
        let pods = model.hosts[node].pods.iter().map(|id| &model.pods[*id]);
        let mut pods: Vec<_> = pods.filter(|pod| cycle.stays(pod)).collect();
        pods.sort_by_cached_key(|pod| pod.rank());
        pods
    }

    /// Evicts the pod if one destination can take it, and adds it to that one's load.
    fn shift<'a>(
        &self,
        cycle: &mut Cycle<'a>,
        pod: &'a Candidate<'a>,
        reason: &str,
        to: &mut Destinations,
    ) -> bool {
        let size = self.size(cycle, pod);
        let moved = cycle.evict_to(pod, reason, |cycle| {
            let excluded = self.spared_namespaces.iter().any(|name| name == pod.namespace);
            forbid(excluded, "evictableNamespaces", "its namespace is excluded")?;
            let unmeasured = self.by_metrics && self.sample(cycle, pod).is_none();
            forbid(unmeasured, "metricsUtilization", "it has no measurement")?;
            cycle.back_off(pod)?;
            let wants = cycle.room.wants(pod);
            let home = cycle.room.search(&to.nodes, |node| {
                to.loads[&node].can_take(&size, &to.bounds) && cycle.room.fits(&wants, node)
            });
            home.map(Some).ok_or(Obstacle::NoRoom)
        });
        if moved {
            to.add(cycle.room.place(pod), &size, 1);
        }
        moved
    }
}

pub struct Relieve {
    gauge: Gauge,
    high: Percents,
    around_mean: bool,
    most_per_node: usize,
}

impl Relieve {
    pub fn read(args: &Args<'_>) -> Self {
        let metrics = args.section("metricsUtilization");
        let source = metrics.word("source", &["KubernetesMetrics", "Prometheus"]);
        if metrics.has("prometheus") || source == Some("Prometheus") {
            metrics.complain("source", NO_PROMETHEUS);
        }
        let by_old_flag = metrics.flag("metricsServer");
        let gauge = Gauge { by_metrics: by_old_flag || source.is_some(), ..Gauge::read(args) };
        let high = read_percents(args, "targetThresholds");
        let around_mean = args.flag("useDeviationThresholds");
        if !gauge.low.keys().eq(high.keys()) {
            args.complain("targetThresholds", "this must name the same resources as `thresholds`");
        } else if !around_mean
            && gauge.low.values().zip(high.values()).any(|(low, high)| low > high)
        {
            args.complain("targetThresholds", "no value here may be below its `thresholds` value");
        }
        let most_per_node = args.section("evictionLimits").get("node").unwrap_or(usize::MAX);
        Self { gauge, high, around_mean, most_per_node }
    }

    /// `percents` as they are, or as distances from the mean in the direction of `sign`.
    fn bounds(&self, percents: &Percents, sign: f64, loads: &[Load]) -> Vec<f64> {
        let bound = |(index, percent): (usize, &f64)| {
            let having = || loads.iter().filter(|load| load.capacity[index] > 0);
            let sum: f64 = having().filter_map(|load| load.percents().nth(index)).sum();
            let mean = sum / having().count().max(1) as f64;
            if self.around_mean { (mean + sign * percent).clamp(0.0, 100.0) } else { *percent }
        };
        percents.values().enumerate().map(bound).collect()
    }
}

impl Strategy for Relieve {
    fn run(&self, cycle: &mut Cycle<'_>) {
        let loads = self.gauge.loads(cycle);
        let low = self.bounds(&self.gauge.low, -1.0, &loads);
        let high = self.bounds(&self.high, 1.0, &loads);
        let is_idle = |load: &Load| !cycle.model.hosts[load.node].cordoned && load.is_within(&low);
        let (idle, mut busy): (Vec<_>, Vec<_>) = loads.into_iter().partition(is_idle);
        busy.retain(|load| !load.is_within(&high));
        if !self.gauge.is_uneven(cycle, idle.len(), busy.len()) {
            return;
        }
        busy.sort_by(|a, b| b.peak().total_cmp(&a.peak()));
        let mut to = Destinations::new(idle, high);
        for mut source in busy {
            let mut moved = 0;
            for pod in Gauge::pods(cycle, source.node) {
                let over = (self.high.keys().zip(source.percents().zip(&to.bounds)))
                    .find(|(_, (percent, bound))| percent > *bound);
                let Some((name, (percent, bound))) = over.filter(|_| moved < self.most_per_node)
                else {
                    break;
                };
                let reason = format!("its node is at {percent:.0}% of {name}, above {bound:.0}%");
                if self.gauge.shift(cycle, pod, &reason, &mut to) {
                    source.add(&self.gauge.size(cycle, pod), -1);
                    moved += 1;
                }
            }
        }
    }

    fn needs(&self) -> Vec<Input> {
        Vec::from_iter(self.gauge.by_metrics.then_some(Input::Metrics))
    }
}

pub struct Pack {
    gauge: Gauge,
    only_requesters: bool,
}

impl Pack {
    pub fn read(args: &Args<'_>) -> Self {
        let modes = args.words("evictionModes", &["OnlyThresholdingResources"]);
        Self { gauge: Gauge::read(args), only_requesters: !modes.is_empty() }
    }

    /// Whether the node counts as in use while the pod is on it.
    fn must_go(&self, cycle: &Cycle<'_>, pod: &Candidate<'_>) -> bool {
        let containers = pod::app_containers(pod.pod).iter().chain(pod::init_containers(pod.pod));
        let mut requests = containers.filter_map(|it| it.resources.as_ref()?.requests.as_ref());
        let is_fixture = pod.is_static() || pod.has_owner_among(&["DaemonSet"]);
        (!is_fixture || cycle.filter(pod).is_ok())
            && (!self.only_requesters
                || requests.any(|it| it.keys().any(|name| self.gauge.low.contains_key(name))))
    }

    fn drain(&self, cycle: &mut Cycle<'_>, source: &Load, to: &mut Destinations) {
        let reason = format!("its node is at {:.0}%, and can be given up", source.peak());
        let mut pods = Gauge::pods(cycle, source.node);
        pods.retain(|pod| self.must_go(cycle, pod));
        let mark = cycle.mark();
        let Some(stuck) = pods.iter().position(|pod| !self.gauge.shift(cycle, pod, &reason, to))
        else {
            return;
        };
        let obstacle =
            Obstacle::NodeStays(format!("{}/{}", pods[stuck].namespace, pods[stuck].name));
        let homes: Vec<_> = pods[..stuck].iter().map(|pod| (*pod, cycle.room.place(pod))).collect();
        cycle.take_back(mark, &obstacle);
        for (pod, home) in homes.into_iter().filter(|(pod, _)| cycle.stays(pod)) {
            to.add(home, &self.gauge.size(cycle, pod), -1);
        }
        pods.iter().for_each(|pod| cycle.spare(pod, &reason, obstacle.clone()));
    }
}

impl Strategy for Pack {
    fn run(&self, cycle: &mut Cycle<'_>) {
        let low: Vec<_> = self.gauge.low.values().copied().collect();
        let (mut idle, mut busy): (Vec<_>, Vec<_>) =
            self.gauge.loads(cycle).into_iter().partition(|load| load.is_within(&low));
        busy.retain(|load| !cycle.model.hosts[load.node].cordoned);
        if self.gauge.is_uneven(cycle, idle.len(), busy.len()) {
            idle.sort_by(|a, b| a.peak().total_cmp(&b.peak()));
            let mut to = Destinations::new(busy, vec![100.0; low.len()]);
            idle.iter().for_each(|source| self.drain(cycle, source, &mut to));
        }
    }
}
