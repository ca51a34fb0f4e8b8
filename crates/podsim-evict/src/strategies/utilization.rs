//! `LowNodeUtilization` relieves busy nodes, and `HighNodeUtilization` empties idle ones.

use std::collections::BTreeMap;

use podsim_kube::{pod, suggest};

use crate::cycle::Purpose;
use crate::model::amount;
use crate::policy::NO_PROMETHEUS;
use crate::protections::forbid;
use crate::room::{Needs, NodeSet, Space};
use crate::{Args, Candidate, Cycle, Input, Obstacle, Strategy, Usage};

type Percents = BTreeMap<String, f64>;

const RESOURCES: [&str; 4] = ["cpu", "memory", "pods", "ephemeral-storage"];

fn read_percents(args: &Args<'_>, key: &'static str) -> Percents {
    let percents: Option<Percents> = args.require(key);
    if percents
        .as_ref()
        .is_some_and(|it| it.is_empty() || it.values().any(|p| !(0.0..=100.0).contains(p)))
    {
        args.complain(key, "name at least one resource, each with a percentage from 0 to 100");
    }
    // No node has a misspelt resource, so all would count as idle in it.
    for name in percents.iter().flat_map(Percents::keys).filter(|name| !name.contains('/')) {
        if let Some(meant) = suggest(name, RESOURCES).filter(|meant| meant != name) {
            args.complain(key, &format!("no resource is named `{name}`; did you mean `{meant}`?"));
        }
    }
    percents.unwrap_or_default()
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
#[derive(Clone)]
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

    /// What is left of one resource below a percentage.
    fn headroom(&self, resource: usize, bound: f64) -> i64 {
        ((bound * self.capacity[resource] as f64 / 100.0) as i64)
            .saturating_sub(self.used[resource])
    }

    fn add(&mut self, pod: &[i64], sign: i64) {
        for (used, amount) in self.used.iter_mut().zip(pod) {
            *used = used.saturating_add(amount.saturating_mul(sign));
        }
    }
}

/// The nodes that may take pods.
struct Destinations {
    nodes: NodeSet,
    /// What they have left under their ceilings, if those are lower than what they can allocate.
    headroom: Option<Space>,
    purpose: Purpose,
}

fn needs(size: Vec<i64>) -> Needs {
    size.into_iter().enumerate().filter(|(_, amount)| *amount > 0).collect()
}

impl Gauge {
    fn read(args: &Args<'_>) -> Self {
        let namespaces = args.section("evictableNamespaces");
        if !namespaces.list::<String>("include").is_empty() {
            namespaces
                .complain("include", "load is that of whole nodes, so only `exclude` is allowed");
        }
        Self {
            low: read_percents(args, "thresholds"),
            min_idle_nodes: args.get("numberOfNodes").unwrap_or(0),
            spared_namespaces: namespaces.list("exclude"),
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

    /// The load of each node once the pods that are leaving have gone. Where they arrive is a guess,
    /// which must not cost that node any pod.
    fn loads(&self, cycle: &mut Cycle<'_>) -> Vec<Load> {
        let (model, mut loads) = (cycle.model, Vec::new());
        for node in cycle.hosts.iter() {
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
        let size = needs(self.size(cycle, pod));
        let moved = cycle.relocate(pod, reason, to.purpose, |cycle| {
            let excluded = self.spared_namespaces.iter().any(|name| name == pod.namespace);
            forbid(excluded, "evictableNamespaces", "its namespace is excluded")?;
            let unmeasured = self.by_metrics && self.sample(cycle, pod).is_none();
            forbid(unmeasured, "metricsUtilization", "it has no measurement")?;
            let headroom = to.headroom.as_ref().map(|headroom| (headroom, &size));
            let home = cycle.room.search(&cycle.wants(pod), &to.nodes, headroom);
            home.map(Some).ok_or(Obstacle::NoRoom)
        });
        if moved && let Some((headroom, home)) = to.headroom.as_mut().zip(cycle.room.reserved(pod))
        {
            headroom.take(home, &size, 1);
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
        if by_old_flag && source.is_some() {
            metrics.complain("metricsServer", "give this or `source`, not both");
        }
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
        let limits = args.section("evictionLimits");
        let most_per_node = limits.get("node").unwrap_or(usize::MAX);
        if most_per_node == 0 {
            limits.warn("node", "0 lets no pod go; leave it out for no limit");
        }
        Self { gauge, high, around_mean, most_per_node }
    }

    /// The two thresholds: as they are, or as distances from the mean.
    fn bounds(&self, cycle: &Cycle<'_>, loads: &[Load]) -> [Vec<f64>; 2] {
        let [low, high] = [&self.gauge.low, &self.high].map(|it| it.values().copied());
        if !self.around_mean {
            return [low.collect(), high.collect()];
        }
        // Pods on the move still belong to the mean, or each eviction would lower it.
        let mut loads = loads.to_vec();
        for load in &mut loads {
            let pods = cycle.model.hosts[load.node].pods.iter().map(|id| &cycle.model.pods[*id]);
            for pod in pods.filter(|pod| cycle.is_roaming(pod)) {
                load.add(&self.gauge.size(cycle, pod), 1);
            }
        }
        let mean = |resource: usize| {
            let having = || loads.iter().filter(|load| load.capacity[resource] > 0);
            let sum: f64 = having().filter_map(|load| load.percents().nth(resource)).sum();
            sum / having().count().max(1) as f64
        };
        [(low, -1.0), (high, 1.0)].map(|(distances, sign)| {
            let bound = |(resource, distance): (usize, f64)| mean(resource) + sign * distance;
            distances.enumerate().map(|it| bound(it).clamp(0.0, 100.0)).collect()
        })
    }

    fn destinations(&self, cycle: &Cycle<'_>, idle: &[Load], ceilings: &[f64]) -> Destinations {
        let column = |(resource, ceiling): (usize, &f64)| {
            let mut column = vec![0; cycle.model.hosts.len()];
            idle.iter().for_each(|load| column[load.node] = load.headroom(resource, *ceiling));
            column
        };
        let mut headroom = Space::new(ceilings.iter().enumerate().map(column).collect());
        for pod in &cycle.model.pods {
            if let Some(home) = cycle.room.reserved(pod) {
                headroom.take(home, &needs(self.gauge.size(cycle, pod)), 1);
            }
        }
        let nodes = cycle.room.atlas.set(idle.iter().map(|load| load.node));
        Destinations { nodes, headroom: Some(headroom), purpose: Purpose::Relief }
    }
}

impl Strategy for Relieve {
    fn run(&self, cycle: &mut Cycle<'_>) {
        cycle.chooses_jointly = false;
        let loads = self.gauge.loads(cycle);
        let [low, high] = self.bounds(cycle, &loads);
        let is_idle = |load: &Load| !cycle.model.hosts[load.node].cordoned && load.is_within(&low);
        let (idle, mut busy): (Vec<_>, Vec<_>) = loads.into_iter().partition(is_idle);
        busy.retain(|load| !load.is_within(&high));
        if !self.gauge.is_uneven(cycle, idle.len(), busy.len()) {
            return;
        }
        busy.sort_by(|a, b| b.peak().total_cmp(&a.peak()));
        let mut to = self.destinations(cycle, &idle, &high);
        let mut moves = vec![0; cycle.model.hosts.len()];
        cycle.sent_before().filter_map(|pod| pod.node).for_each(|node| moves[node] += 1);
        for mut source in busy {
            let moved = &mut moves[source.node];
            for pod in Gauge::pods(cycle, source.node) {
                let over = (self.high.keys().zip(source.percents().zip(&high)))
                    .find(|(_, (percent, bound))| percent > *bound);
                let Some((name, (percent, bound))) = over.filter(|_| *moved < self.most_per_node)
                else {
                    break;
                };
                let reason = format!("its node is at {percent:.0}% of {name}, above {bound:.0}%");
                if self.gauge.shift(cycle, pod, &reason, &mut to) {
                    source.add(&self.gauge.size(cycle, pod), -1);
                    *moved += 1;
                }
            }
        }
    }

    fn needs(&self) -> Vec<Input> {
        self.gauge
            .by_metrics
            .then_some(Input::Metrics)
            .into_iter()
            .chain([Input::Volumes])
            .collect()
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
        cycle.take_back(mark, &obstacle);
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
            let nodes = cycle.room.atlas.set(busy.iter().map(|load| load.node));
            let mut to = Destinations { nodes, headroom: None, purpose: Purpose::Draining };
            idle.iter().for_each(|source| self.drain(cycle, source, &mut to));
        }
    }

    fn needs(&self) -> Vec<Input> {
        vec![Input::Volumes]
    }
}
