//! What passed between the descheduler and the server, joined with the server's history.

use std::{collections::BTreeSet, sync::Arc};

use podsim_apiserver::{Change, ChangeKind, Object, ResourceId};
use podsim_evict::Report;
use podsim_kube::jiff::Timestamp;
use podsim_sim::author;

use super::rules::{Guards, Rule};
use super::view::{Seen, View};

#[derive(Default)]
pub struct Log {
    pub rounds: Vec<Round>,
    /// The UIDs of the pods that the other controller is moving.
    pub moving: BTreeSet<String>,
    /// When it ended each move.
    pub moved: Vec<(String, Timestamp)>,
}

/// One cycle, whether or not it came to its end.
#[derive(Default)]
pub struct Round {
    /// Which life of the descheduler ran it.
    pub instance: usize,
    pub is_dry: bool,
    pub began: Timestamp,
    /// The same moment by the descheduler's own calendar, which may be off.
    pub dated: Timestamp,
    pub ended: Option<Timestamp>,
    /// What the server held when it answered each read.
    pub journal: Option<Arc<Object>>,
    pub nodes: Vec<Arc<Object>>,
    pub budgets: Vec<Arc<Object>>,
    pub pods: Vec<Arc<Object>>,
    pub viewed: Timestamp,
    pub asks: Vec<Ask>,
    pub has_sent_events: bool,
    pub had_mishap: bool,
    /// What the descheduler says of it.
    pub report: Option<Report>,
}

/// One request to evict.
pub struct Ask {
    pub pod: String,
    pub rule: Rule,
    pub guards: Guards,
    pub at: Timestamp,
    /// The server's revision when it was sent, and when it was answered.
    pub from: u64,
    pub to: Option<u64>,
    pub code: Option<u16>,
    /// Whether the other controller took it over.
    pub is_handed_over: bool,
    pub follows_an_event: bool,
    /// The UID of the pod that, by the history, it made leave.
    pub removed: Option<String>,
}

/// A round as the judges see it.
pub struct Judged<'r> {
    pub round: &'r Round,
    pub view: View<'r>,
    /// Whether it ran to its end with no fault, no mishap and no second instance beside it.
    pub is_undisturbed: bool,
}

impl Judged<'_> {
    /// The requests that made a pod leave or started its move, each with the pod that was judged.
    pub fn effective(&self) -> impl Iterator<Item = (&Ask, &Seen)> {
        let asks = self.round.asks.iter().filter(|ask| ask.removed.is_some() || ask.is_handed_over);
        asks.map(|ask| (ask, self.view.named(&ask.pod)))
    }

    pub fn has_asked_for(&self, pod: &Seen) -> bool {
        self.round.asks.iter().any(|ask| self.view.named(&ask.pod).uid == pod.uid)
    }

    pub fn is_in_background(&self, pod: &Seen) -> bool {
        self.round.report.as_ref().is_some_and(|report| report.in_background.contains(&pod.uid))
    }
}

/// Finds the request behind each of the descheduler's writes to a pod. It fails if there is none.
pub fn attribute(log: &mut Log, history: &[Change]) -> super::Verdict {
    for change in history.iter().filter(|it| author(it).is_some()) {
        let meta = &change.object.meta;
        if change.object.resource != ResourceId::PODS {
            continue;
        }
        let version = meta.resource_version;
        let is_open = |ask: &Ask| ask.to.is_none_or(|to| version <= to);
        let asks = log.rounds.iter_mut().flat_map(|round| &mut round.asks).filter(|ask| {
            ask.pod == meta.name && ask.from < version && (is_open(ask) || ask.code.is_none())
        });
        // Of two instances' requests, it is the one answered next. A crash leaves one unanswered,
        // and one whose connection broke may land later.
        let answered = |ask: &Ask| ask.to.filter(|_| is_open(ask)).unwrap_or(u64::MAX);
        let Some(ask) = asks.min_by_key(|ask| (answered(ask), u64::MAX - ask.from)) else {
            return Err(format!("{} was written to other than by an eviction", meta.name));
        };
        let was_staying = change.previous.as_ref().is_none_or(|it| !it.meta.is_terminating());
        if was_staying && (meta.is_terminating() || change.kind == ChangeKind::Deleted) {
            ask.removed = Some(meta.uid.clone());
        }
    }
    Ok(())
}
