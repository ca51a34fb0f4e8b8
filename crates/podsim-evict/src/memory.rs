//! What earlier cycles did: evictions that go on in the background, and moves that were undone.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use podsim_kube::pod::{self, is_live, uid};
use serde::{Deserialize, Serialize};

use crate::Snapshot;
use crate::model::annotation;

const REQUEST_ONLY: &str = "descheduler.alpha.kubernetes.io/request-evict-only";
const IN_PROGRESS: &str = "descheduler.alpha.kubernetes.io/eviction-in-progress";

/// How long an accepted background eviction may take to show on its pod.
pub(crate) const TIME_TO_START: SignedDuration = SignedDuration::from_mins(10);
/// From when a background eviction is reported as slow.
const SLOW: SignedDuration = SignedDuration::from_hours(1);
/// How long an eviction that the scheduler undid is not tried again.
const BACK_OFF: SignedDuration = SignedDuration::from_hours(24);

/// An eviction that a cycle was about to ask for. The journal stores these, so the form must last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Charge {
    pub uid: String,
    pub namespace: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// When that cycle began, in milliseconds since 1970.
    pub at: i64,
}

impl Charge {
    pub fn time(&self) -> Timestamp {
        Timestamp::from_millisecond(self.at).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug)]
enum Background {
    Requested(Timestamp),
    InProgress(Timestamp),
}

/// The UID of an owner, and the name of a node.
type Site = (String, String);

/// That pods of one owner were moved off one node. The journal stores these too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Move {
    owner: String,
    node: String,
    /// When that cycle began, in milliseconds since 1970.
    at: i64,
    /// The UIDs of the owner's pods that were there before.
    residents: BTreeSet<String>,
}

impl Move {
    /// The moves of the pods with these UIDs.
    pub fn of(snapshot: &Snapshot, moved: &BTreeSet<&str>) -> Vec<Self> {
        if moved.is_empty() {
            return Vec::new();
        }
        let sites = snapshot.pods.iter().filter(|pod| moved.contains(uid(pod))).filter_map(site);
        let mut sites: BTreeMap<_, _> = sites.map(|site| (site, BTreeSet::new())).collect();
        for pod in snapshot.pods.iter().filter(|pod| is_live(pod)) {
            if let Some(residents) = site(pod).and_then(|site| sites.get_mut(&site)) {
                residents.insert(uid(pod).to_owned());
            }
        }
        let at = snapshot.now.as_millisecond();
        let moves = sites.into_iter();
        moves.map(|((owner, node), residents)| Self { owner, node, at, residents }).collect()
    }

    pub fn site(&self) -> Site {
        (self.owner.clone(), self.node.clone())
    }

    pub fn is_recent(&self, now: Timestamp) -> bool {
        Timestamp::from_millisecond(self.at).is_ok_and(|at| now.duration_since(at) < BACK_OFF)
    }
}

#[derive(Debug)]
struct Vacated {
    by: Move,
    has_newcomer: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Memory {
    background: BTreeMap<String, Background>,
    vacated: BTreeMap<Site, Vacated>,
}

pub(crate) fn may_go_in_background(pod: &Pod) -> bool {
    annotation(pod, REQUEST_ONLY).is_some() && !pod::is_terminal(pod)
}

fn site(pod: &Pod) -> Option<Site> {
    let owner = pod.metadata.owner_references.as_ref()?.first()?;
    Some((owner.uid.clone(), pod::node_name(pod)?.to_owned()))
}

impl Memory {
    /// Starts a cycle.
    pub fn observe(&mut self, snapshot: &Snapshot, in_background: bool) {
        let (now, known) = (snapshot.now, std::mem::take(&mut self.background));
        for pod in snapshot.pods.iter().filter(|pod| in_background && may_go_in_background(pod)) {
            let entry = match (known.get(uid(pod)), annotation(pod, IN_PROGRESS)) {
                (Some(&entry @ Background::InProgress(_)), Some(_)) => entry,
                (_, Some(_)) => Background::InProgress(now),
                (Some(&Background::Requested(at)), _)
                    if now.duration_since(at) < TIME_TO_START && is_live(pod) =>
                {
                    Background::Requested(at)
                }
                _ => continue,
            };
            self.background.insert(uid(pod).to_owned(), entry);
        }
        self.vacated.retain(|_, site| site.by.is_recent(now));
        if self.vacated.is_empty() {
            return;
        }
        for pod in snapshot.pods.iter().filter(|pod| is_live(pod)) {
            if let Some(vacated) = site(pod).and_then(|site| self.vacated.get_mut(&site)) {
                vacated.has_newcomer |= !vacated.by.residents.contains(uid(pod));
            }
        }
    }

    /// Notes moves, but for those of which it knows, or knows a later one.
    pub fn remember(&mut self, moves: impl IntoIterator<Item = Move>) {
        for by in moves {
            if self.vacated.get(&by.site()).is_none_or(|known| known.by.at < by.at) {
                self.vacated.insert(by.site(), Vacated { by, has_newcomer: false });
            }
        }
    }

    /// Notes that another controller may have taken the eviction over, unless more is known.
    pub fn requested(&mut self, uid: &str, at: Timestamp) {
        let entry = self.background.entry(uid.to_owned()).or_insert(Background::Requested(at));
        if let Background::Requested(earlier) = entry {
            *earlier = at.max(*earlier);
        }
    }

    pub fn in_background(&self) -> Vec<String> {
        self.background.keys().cloned().collect()
    }

    pub fn is_in_background(&self, uid: &str) -> bool {
        self.background.contains_key(uid)
    }

    pub fn is_slow(&self, uid: &str, now: Timestamp) -> bool {
        matches!(self.background.get(uid), Some(Background::InProgress(at)) if now.duration_since(*at) >= SLOW)
    }

    pub fn came_back(&self, pod: &Pod) -> bool {
        site(pod).and_then(|site| self.vacated.get(&site)).is_some_and(|site| site.has_newcomer)
    }
}
