//! What is known beyond the snapshot: the server's answers, and what earlier cycles did.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use podsim_kube::pod;

use crate::Snapshot;
use crate::model::{annotation, is_live};

const REQUEST_ONLY: &str = "descheduler.alpha.kubernetes.io/request-evict-only";
const IN_PROGRESS: &str = "descheduler.alpha.kubernetes.io/eviction-in-progress";

/// How long an accepted background eviction may take to show on its pod.
const TIME_TO_START: SignedDuration = SignedDuration::from_mins(10);
/// From when a background eviction is reported as slow.
const SLOW: SignedDuration = SignedDuration::from_hours(1);
/// How long an eviction that the scheduler undid is not tried again.
const BACK_OFF: SignedDuration = SignedDuration::from_hours(24);

/// What came of this cycle's requests, by UID.
pub(crate) type Answers = BTreeMap<String, Answer>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    /// It was evicted, or may have been.
    Charged,
    Refused,
}

#[derive(Clone, Copy, Debug)]
enum Background {
    Requested(Timestamp),
    InProgress(Timestamp),
}

/// The UID of an owner, and the name of a node.
type Site = (String, String);

#[derive(Debug, Default)]
pub(crate) struct Memory {
    background: BTreeMap<String, Background>,
    /// How many pods the last evictions left at a site, and when.
    left: BTreeMap<Site, (usize, Timestamp)>,
    /// The sites that have more pods again.
    refilled: BTreeSet<Site>,
}

pub(crate) fn may_go_in_background(pod: &Pod) -> bool {
    annotation(pod, REQUEST_ONLY).is_some() && !pod::is_terminal(pod)
}

fn site(pod: &Pod) -> Option<Site> {
    let owner = pod.metadata.owner_references.as_ref()?.first()?;
    Some((owner.uid.clone(), pod::node_name(pod)?.to_owned()))
}

fn census<'p>(pods: impl Iterator<Item = &'p Pod>) -> BTreeMap<Site, usize> {
    let mut counts = BTreeMap::new();
    for site in pods.filter(|pod| is_live(pod)).filter_map(site) {
        *counts.entry(site).or_default() += 1;
    }
    counts
}

impl Memory {
    /// Starts a cycle.
    pub fn observe(&mut self, snapshot: &Snapshot, in_background: bool) {
        let (now, known) = (snapshot.now, std::mem::take(&mut self.background));
        for pod in snapshot.pods.iter().filter(|pod| in_background && may_go_in_background(pod)) {
            let uid = pod.metadata.uid.clone().unwrap_or_default();
            let entry = match (known.get(&uid), annotation(pod, IN_PROGRESS)) {
                (Some(&entry @ Background::InProgress(_)), Some(_)) => entry,
                (_, Some(_)) => Background::InProgress(now),
                (Some(&Background::Requested(at)), _) if now.duration_since(at) < TIME_TO_START => {
                    Background::Requested(at)
                }
                _ => continue,
            };
            self.background.insert(uid, entry);
        }
        self.left.retain(|_, (_, at)| now.duration_since(*at) < BACK_OFF);
        let mut counts = census(snapshot.pods.iter());
        counts.retain(|site, count| self.left.get(site).is_some_and(|(left, _)| *count > *left));
        self.refilled = counts.into_keys().collect();
    }

    /// Ends a cycle in which the pods with these UIDs were evicted.
    pub fn remember(&mut self, snapshot: &Snapshot, evicted: &BTreeSet<&str>) {
        let went = |pod: &&Pod| pod.metadata.uid.as_deref().is_some_and(|it| evicted.contains(it));
        let staying = census(snapshot.pods.iter().filter(|pod| !went(pod)));
        for site in snapshot.pods.iter().filter(went).filter_map(site) {
            let left = staying.get(&site).copied().unwrap_or(0);
            self.left.insert(site, (left, snapshot.now));
        }
    }

    pub fn requested(&mut self, uid: &str, now: Timestamp) {
        self.background.insert(uid.to_owned(), Background::Requested(now));
    }

    pub fn is_in_background(&self, uid: &str) -> bool {
        self.background.contains_key(uid)
    }

    pub fn is_slow(&self, uid: &str, now: Timestamp) -> bool {
        matches!(self.background.get(uid), Some(Background::InProgress(at)) if now.duration_since(*at) >= SLOW)
    }

    pub fn came_back(&self, pod: &Pod) -> bool {
        !self.refilled.is_empty() && site(pod).is_some_and(|site| self.refilled.contains(&site))
    }
}
