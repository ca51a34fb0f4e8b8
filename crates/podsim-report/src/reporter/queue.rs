//! The events that a reporter holds, and its account of them.

use std::collections::{BTreeMap, VecDeque};

use tokio::time::Instant;

use super::{Backlog, QueueSettings, Undelivered};
use crate::{Event, EventKind, senders::Encoded};

pub(super) type Completion = Box<dyn FnOnce(Result<(), Undelivered>) + Send>;

pub(super) struct Entry {
    pub item: Encoded,
    pub ticket: Ticket,
}

/// What stays behind while an event is being sent.
pub(super) struct Ticket {
    pub completion: Completion,
    /// How often it has failed alone, each time after the sink had taken something else.
    pub strikes: u32,
    /// How many batches the sink had taken at the last strike.
    pub struck_at: Option<u64>,
}

impl Entry {
    pub fn new(item: Encoded, completion: Completion) -> Self {
        Self { item, ticket: Ticket { completion, strikes: 0, struck_at: None } }
    }

    fn is_diagnostic(&self) -> bool {
        self.item.event.kind == EventKind::DebugInfo
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    #[default]
    Open,
    /// It takes nothing new, and sends what it has.
    Draining,
    /// It is to fail what it has.
    Aborting,
    Finished,
}

/// A number of events, and the length of their JSON.
#[derive(Clone, Copy, Default)]
struct Amount {
    events: usize,
    bytes: usize,
}

impl Amount {
    fn add(&mut self, item: &Encoded) {
        self.events += 1;
        self.bytes += item.json.len();
    }

    fn remove(&mut self, item: &Encoded) {
        self.events -= 1;
        self.bytes -= item.json.len();
    }
}

#[derive(Default)]
pub(super) struct Queue {
    phase: Phase,
    waiting: VecDeque<Entry>,
    /// What waits, and what is being sent.
    held: Amount,
    /// The part of what waits that may be shed.
    diagnostics: Amount,
    /// By run, the events whose completion has yet to return.
    pending: BTreeMap<String, usize>,
    /// When what waits stops waiting for more.
    due: Option<Instant>,
}

impl Queue {
    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn enter(&mut self, phase: Phase) {
        self.phase = self.phase.max(phase);
    }

    pub fn has_pending(&self, run: &str) -> bool {
        self.pending.contains_key(run)
    }

    pub fn backlog(&self) -> Backlog {
        Backlog { events: self.held.events, bytes: self.held.bytes, runs: self.pending.len() }
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Whether to wait for more events would be of no use.
    pub fn is_ripe(&self, settings: &QueueSettings) -> bool {
        self.phase > Phase::Open
            || self.waiting.len() >= settings.max_batch_events.min(settings.max_events)
            || self.held.bytes >= settings.max_batch_bytes
    }

    pub fn hurry(&mut self) {
        self.due = self.due.map(|due| due.min(Instant::now()));
    }

    /// Accepts an entry, and returns those that were shed for it.
    pub fn push(
        &mut self,
        entry: Entry,
        settings: &QueueSettings,
    ) -> Result<Vec<Entry>, Box<(Entry, Undelivered)>> {
        if self.phase > Phase::Open {
            return Err(Box::new((entry, Undelivered::Closed)));
        }
        let fits = |held: Amount, without: Amount| {
            held.events - without.events < settings.max_events
                && held.bytes - without.bytes + entry.item.json.len() <= settings.max_bytes
        };
        let sheddable = if entry.is_diagnostic() { Amount::default() } else { self.diagnostics };
        if !fits(self.held, sheddable) {
            return Err(Box::new((entry, Undelivered::Full)));
        }
        let mut shed = Vec::new();
        while !fits(self.held, Amount::default())
            && let Some(oldest) = self.waiting.iter().position(Entry::is_diagnostic)
            && let Some(victim) = self.waiting.remove(oldest)
        {
            self.diagnostics.remove(&victim.item);
            self.held.remove(&victim.item);
            shed.push(victim);
        }
        self.held.add(&entry.item);
        *self.pending.entry(entry.item.event.run.clone()).or_default() += 1;
        if entry.is_diagnostic() {
            self.diagnostics.add(&entry.item);
        }
        self.due.get_or_insert_with(|| Instant::now() + settings.linger);
        self.waiting.push_back(entry);
        Ok(shed)
    }

    /// Takes the oldest entries that make a JSON array of at most `bytes`. They stay held.
    pub fn take(&mut self, events: usize, bytes: usize, mut put: impl FnMut(Entry)) {
        let mut length = "[".len();
        for _ in 0..events {
            let fits = |next: &mut Entry| next.item.json.len() < bytes - length;
            let Some(entry) = self.waiting.pop_front_if(fits) else { break };
            length += entry.item.json.len() + ",".len();
            if entry.is_diagnostic() {
                self.diagnostics.remove(&entry.item);
            }
            put(entry);
        }
        if self.waiting.is_empty() {
            self.due = None;
        }
    }

    /// Puts what was taken back in front.
    pub fn put_back(&mut self, entries: impl DoubleEndedIterator<Item = Entry>) {
        for entry in entries.rev() {
            if entry.is_diagnostic() {
                self.diagnostics.add(&entry.item);
            }
            self.waiting.push_front(entry);
        }
        self.due = Some(Instant::now());
    }

    /// Moves the run that is in front behind all the others.
    pub fn rotate(&mut self) {
        let Some(run) = self.waiting.front().map(|it| it.item.event.run.clone()) else { return };
        self.waiting.make_contiguous().sort_by_key(|entry| entry.item.event.run == run);
    }

    /// Gives up the room of what was taken.
    pub fn release(&mut self, items: &[Encoded]) {
        items.iter().for_each(|item| self.held.remove(item));
    }

    /// Notes that the completions of these have returned.
    pub fn forget<'a>(&mut self, events: impl IntoIterator<Item = &'a Event>) {
        for event in events {
            if let Some((run, count @ 2..)) = self.pending.remove_entry(&event.run) {
                self.pending.insert(run, count - 1);
            }
        }
    }

    /// Gives up for good. `fail` gets the entries that were left, with no lock held.
    pub fn abandon(queue: &parking_lot::Mutex<Self>, fail: impl FnOnce(VecDeque<Entry>)) {
        let left = {
            let mut queue = queue.lock();
            queue.enter(Phase::Aborting);
            std::mem::take(&mut queue.waiting)
        };
        fail(left);
        *queue.lock() = Self { phase: Phase::Aborting, ..Self::default() };
    }
}
