//! The cluster that a cycle read, and the rules of filtering and fitting once more, for the few
//! shapes that cases have. It shares no code with the library.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Node, Pod};
use podsim_apiserver::Object;
use podsim_kube::{jiff::Timestamp, pod};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::case::{App, Case, Journal, Key, Mark, Owner, Wish};
use super::manifests::IN_PROGRESS;
use super::record::{Log, Round};
use super::rules::{Guards, MIN_AGE_SECONDS};

pub struct View<'c> {
    pub case: &'c Case,
    pub now: Timestamp,
    pub hosts: Vec<Host>,
    pub pods: Vec<Seen>,
    /// The UID of each entry of the journal, and the time of its cycle.
    pub journal: Vec<(String, Timestamp)>,
    /// The UIDs of the entries that count against this cycle's limits.
    pub paid: Vec<String>,
    /// The nodes that the journal has pods moved from.
    pub vacated: Vec<usize>,
}

#[derive(Clone)]
pub struct Host {
    pub is_ready: bool,
    pub is_cordoned: bool,
    pub has_hard_taint: bool,
    pub has_soft_taint: bool,
    pub has_disk: bool,
}

#[derive(Clone)]
pub struct Seen {
    /// Its place in the view.
    pub id: usize,
    pub uid: String,
    pub name: String,
    pub app: usize,
    pub node: Option<usize>,
    pub phase: String,
    pub is_terminating: bool,
    pub is_ready: bool,
    pub is_being_moved: bool,
    pub priority: i32,
    pub restarts: i32,
    pub created: Timestamp,
    pub started: Option<Timestamp>,
}

/// The objects of a run that have been decoded, by resource version. Most cycles read the same.
#[derive(Default)]
pub struct Decoded {
    hosts: BTreeMap<u64, Host>,
    pods: BTreeMap<u64, Seen>,
}

fn decode<K: DeserializeOwned, T: Clone>(
    known: &mut BTreeMap<u64, T>,
    object: &Object,
    read: fn(&K) -> T,
) -> T {
    known
        .entry(object.meta.resource_version)
        .or_insert_with(|| read(&object.decode().unwrap()))
        .clone()
}

/// For each pod of a view, the node on which it or its replacement runs.
pub type Places = Vec<Option<usize>>;

pub fn app_of(pod: &str) -> usize {
    pod[3..4].parse().unwrap()
}

fn node_of(name: &str) -> usize {
    name["node-".len()..].parse().unwrap()
}

impl Host {
    fn of(node: &Node) -> Self {
        let spec = node.spec.clone().unwrap_or_default();
        let has_taint = |effect| spec.taints.iter().flatten().any(|taint| taint.effect == effect);
        let mut conditions = node.status.iter().flat_map(|it| it.conditions.iter().flatten());
        Self {
            is_ready: conditions.any(|it| it.type_ == "Ready" && it.status == "True"),
            is_cordoned: spec.unschedulable == Some(true),
            has_hard_taint: has_taint("NoSchedule"),
            has_soft_taint: has_taint("PreferNoSchedule"),
            has_disk: node.metadata.labels.as_ref().unwrap().contains_key("disk"),
        }
    }
}

impl Seen {
    fn of(pod: &Pod) -> Self {
        let (meta, name) = (&pod.metadata, pod.metadata.name.clone().unwrap());
        Self {
            id: 0,
            uid: meta.uid.clone().unwrap(),
            app: app_of(&name),
            name,
            node: pod::node_name(pod).map(node_of),
            phase: pod::phase(pod).to_owned(),
            is_terminating: pod::is_terminating(pod),
            is_ready: pod::is_ready(pod),
            is_being_moved: meta
                .annotations
                .as_ref()
                .is_some_and(|it| it.contains_key(IN_PROGRESS)),
            priority: pod.spec.as_ref().and_then(|spec| spec.priority).unwrap_or(0),
            restarts: pod::app_statuses(pod).iter().map(|status| status.restart_count).sum(),
            created: meta.creation_timestamp.as_ref().unwrap().0,
            started: pod.status.as_ref().and_then(|status| Some(status.start_time.as_ref()?.0)),
        }
    }

    pub fn is_finished(&self) -> bool {
        self.phase == "Failed" || self.phase == "Succeeded"
    }

    pub fn is_live(&self) -> bool {
        !self.is_finished() && !self.is_terminating
    }
}

impl<'c> View<'c> {
    pub fn of(case: &'c Case, round: &Round, log: &Log, known: &mut Decoded) -> Self {
        let text = round.journal.as_ref().map(|it| it.value()["data"]["evictions.json"].take());
        let journal = text.and_then(|text| serde_json::from_str::<Value>(text.as_str()?).ok());
        let entries = journal.iter().flat_map(|journal| journal["evictions"].as_array().unwrap());
        let entry = |entry: &Value| {
            let at = Timestamp::from_millisecond(entry["at"].as_i64().unwrap()).unwrap();
            (entry["uid"].as_str().unwrap().to_owned(), at)
        };
        let entries: Vec<_> = entries.map(entry).collect();
        let counts = |(_, at): &&(String, Timestamp)| {
            let is_own = |other: &Round| {
                (other.instance, other.dated.as_millisecond())
                    == (round.instance, at.as_millisecond())
                    && other.began < round.began
            };
            case.window().is_some_and(|window| round.dated < *at + window)
                && !(case.journal == Journal::Default && log.rounds.iter().any(is_own))
        };
        let moves = journal.iter().filter_map(|journal| journal["moves"].as_array()).flatten();
        let pods = round.pods.iter().enumerate();
        Self {
            case,
            now: round.dated,
            hosts: round
                .nodes
                .iter()
                .map(|node| decode(&mut known.hosts, node, Host::of))
                .collect(),
            pods: pods
                .map(|(id, pod)| Seen { id, ..decode(&mut known.pods, pod, Seen::of) })
                .collect(),
            paid: entries.iter().filter(counts).map(|(uid, _)| uid.clone()).collect(),
            vacated: moves.map(|it| node_of(it["node"].as_str().unwrap())).collect(),
            journal: entries,
        }
    }

    pub fn named(&self, name: &str) -> &Seen {
        self.pods.iter().find(|pod| pod.name == name).unwrap()
    }

    pub fn app(&self, pod: &Seen) -> &'c App {
        &self.case.apps[pod.app]
    }

    pub fn ready_nodes(&self) -> impl Iterator<Item = usize> {
        (0..self.hosts.len()).filter(|node| self.hosts[*node].is_ready)
    }

    /// Whether it is terminating, and its replacement cannot exist until it is gone.
    pub fn is_awaited(&self, pod: &Seen) -> bool {
        pod.is_terminating && self.app(pod).owner == Owner::StatefulSet
    }

    /// Where the live pods are, but for those that are `gone`.
    pub fn places(&self, gone: &[usize]) -> Places {
        let place = |pod: &Seen| pod.node.filter(|_| pod.is_live() && !gone.contains(&pod.id));
        self.pods.iter().map(place).collect()
    }

    /// The percentage of a node's CPU that the pods placed on it request.
    pub fn load(&self, places: &Places, node: usize) -> f64 {
        let pods = self.pods.iter().filter(|pod| places[pod.id] == Some(node));
        self.percent(pods.map(|pod| self.app(pod).millicores).sum(), node)
    }

    pub fn percent(&self, millicores: i64, node: usize) -> f64 {
        millicores as f64 / (self.case.machines[node].cpus * 10) as f64
    }

    pub fn domain(&self, key: Key, node: usize) -> usize {
        if key == Key::Host { node } else { self.case.machines[node].zone }
    }

    /// The guard that protects the pod, once some are `gone`.
    pub fn protection(&self, pod: &Seen, guards: Guards, gone: &[usize]) -> Option<&'static str> {
        let app = self.app(pod);
        let siblings = self.pods.iter().filter(|it| it.app == pod.app && it.is_live());
        let replicas = siblings.filter(|it| !gone.contains(&it.id)).count();
        let is_bare = app.owner == Owner::Nobody;
        let age = pod.started.map(|started| self.now.duration_since(started).as_secs());
        let always = [(pod.is_terminating, "terminating"), (app.mark == Mark::Static, "static")];
        let unless_invited = [
            (guards.heeds_reluctance && app.mark == Mark::Reluctant, "reluctant"),
            (!guards.takes_critical && pod.priority >= 2_000_000_000, "critical"),
            (guards.threshold.is_some_and(|bar| pod.priority >= bar), "threshold"),
            (is_bare && !(guards.takes_failed_bare && pod.phase == "Failed"), "bare"),
            (!guards.takes_scratch && app.mark == Mark::Scratch, "scratch"),
            (guards.spares_claims && matches!(app.wish, Wish::VolumeIn(_)), "claim"),
            (guards.needs_budget && app.max_unavailable.is_none(), "no budget"),
            (!is_bare && replicas < guards.min_replicas, "replicas"),
            (guards.min_age && age < Some(MIN_AGE_SECONDS), "young"),
        ];
        let tests = unless_invited.into_iter().filter(|_| app.mark != Mark::Invites);
        always.into_iter().chain(tests).find(|(applies, _)| *applies).map(|(_, guard)| guard)
    }

    /// Whether `pod`, on `node`, is beside a pod that its anti-affinity is about.
    pub fn has_rival(&self, pod: &Seen, node: usize, places: &Places) -> bool {
        self.others(pod, places).any(|(other, there)| self.shuns((pod, node), (other, there)))
    }

    fn others(&self, pod: &Seen, places: &Places) -> impl Iterator<Item = (&Seen, usize)> {
        let others = self.pods.iter().filter(|other| other.id != pod.id);
        others.filter_map(|other| Some((other, places[other.id]?)))
    }

    fn shuns(&self, (pod, here): (&Seen, usize), (other, there): (&Seen, usize)) -> bool {
        match self.app(pod).wish {
            Wish::Apart(key) => {
                pod.app == other.app && self.domain(key, here) == self.domain(key, there)
            }
            Wish::AvoidsFirst => other.app == 0 && here == there,
            _ => false,
        }
    }

    /// Whether the node's taints and labels admit the pod.
    pub fn admits(&self, pod: &Seen, node: usize) -> bool {
        let (app, host) = (self.app(pod), &self.hosts[node]);
        host.is_ready
            && (!host.has_hard_taint || app.mark == Mark::Tolerant)
            && (host.has_disk || app.wish != Wish::NeedsDisk)
    }

    /// Whether the scheduler could put the pod's replacement on another `node`.
    pub fn fits(&self, pod: &Seen, node: usize, places: &Places) -> bool {
        let (app, zone) = (self.app(pod), self.domain(Key::Zone, node));
        // A pod that leaves holds what it has until it is gone.
        let holds =
            |it: &&Seen| !it.is_finished() && [it.node, places[it.id]].contains(&Some(node));
        let occupants = || self.pods.iter().filter(holds).map(|it| self.app(it));
        let taken: i64 = occupants().map(|it| it.millicores).sum();
        let firsts = || self.others(pod, places).filter(|(other, _)| other.app == 0);
        let is_as_wished = match app.wish {
            Wish::HostPort => occupants().all(|it| it.wish != Wish::HostPort),
            Wish::VolumeIn(wanted) => zone == wanted,
            Wish::SeeksFirst if pod.app == 0 && firsts().next().is_none() => true,
            Wish::SeeksFirst => firsts().any(|(_, there)| self.domain(Key::Zone, there) == zone),
            _ => true,
        };
        let keeps_spread = app.spreads().into_iter().filter(|it| it.is_hard).all(|spread| {
            let size = |node| {
                let siblings = self.others(pod, places).filter(|(other, _)| other.app == pod.app);
                let domain = self.domain(spread.key, node);
                siblings.filter(|(_, there)| self.domain(spread.key, *there) == domain).count()
            };
            (0..self.hosts.len()).all(|other| size(node) < size(other) + spread.max_skew)
        });
        pod.node != Some(node)
            && self.admits(pod, node)
            && !self.hosts[node].is_cordoned
            && self.percent(taken + app.millicores, node) <= 100.0
            && !self.has_rival(pod, node, places)
            && !self.others(pod, places).any(|other| self.shuns(other, (pod, node)))
            && is_as_wished
            && keeps_spread
    }
}
