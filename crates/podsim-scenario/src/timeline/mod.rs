//! A run as a short text: when, which object, and what changed.

mod facts;
mod names;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{Change, ChangeKind};
use podsim_kube::{duration, printable};
pub(crate) use podsim_sim::{clipped, reference};

use crate::expect::EventNote;
use facts::Fact;
use names::Names;

/// What happened in a run, in a form that suits a snapshot test.
///
/// It has a line for each object that changed at each instant, and one for the first occurrence
/// of each warning Event. It leaves out what differs between equal runs: generated names are
/// numbered in order of creation, as `web-#1`, and uids and timestamps are not shown. Nor is
/// housekeeping, such as node leases and default service accounts.
#[derive(Clone, Debug)]
pub struct Timeline {
    start: Timestamp,
    namespace: String,
    names: Names,
    entries: Vec<Entry>,
    /// The entries of the latest instant, by uid.
    open: BTreeMap<String, usize>,
}

/// One line of a [`Timeline`].
#[derive(Clone, Debug)]
pub struct Entry {
    at: Duration,
    object: String,
    facts: Vec<Fact>,
}

impl Entry {
    /// When, since the start of the run.
    pub fn at(&self) -> Duration {
        self.at
    }

    /// The object, as `kind/name`.
    pub fn object(&self) -> &str {
        &self.object
    }

    /// What changed.
    pub fn change(&self) -> String {
        self.facts.iter().map(|fact| fact.text.as_str()).collect::<Vec<_>>().join(", ")
    }
}

impl Timeline {
    /// An empty timeline. Objects outside `namespace` are shown with their own.
    #[doc(hidden)]
    pub fn new(start: Timestamp, namespace: &str) -> Self {
        let names = Names::default();
        Self {
            start,
            namespace: namespace.to_owned(),
            names,
            entries: Vec::new(),
            open: BTreeMap::new(),
        }
    }

    /// Shows generated names as they are.
    pub(crate) fn with_generated_names(self) -> Self {
        Self { names: Names::verbatim(), ..self }
    }

    /// Takes in the next write.
    #[doc(hidden)]
    pub fn record(&mut self, change: &Change) {
        let at = change.at.duration_since(self.start).unsigned_abs();
        if self.entries.last().is_some_and(|last| last.at != at) {
            self.open.clear();
        }
        if let Some(event) = EventNote::of(change) {
            return self.record_event(at, change.kind, &event);
        }
        let object = &change.object;
        if change.kind == ChangeKind::Added {
            self.names.learn(object);
        }
        let mut facts = facts::of(change);
        if facts.is_empty() {
            return;
        }
        facts.iter_mut().for_each(|fact| fact.text = self.names.steady(&fact.text));
        if let Some(entry) =
            self.open.get(&object.meta.uid).and_then(|index| self.entries.get_mut(*index))
        {
            facts::merge(&mut entry.facts, facts);
        } else {
            self.open.insert(object.meta.uid.clone(), self.entries.len());
            let object = self.label(object.kind(), &object.meta.namespace, &object.meta.name);
            self.entries.push(Entry { at, object, facts });
        }
    }

    fn record_event(
        &mut self,
        at: Duration,
        kind: ChangeKind,
        EventNote { fields, .. }: &EventNote,
    ) {
        if kind == ChangeKind::Added && fields.r#type == "Warning" {
            let about = &fields.involved_object;
            let message = clipped(&self.names.steady(&fields.message), 160);
            let facts = vec![Fact::happening(format!("warning {}: {message}", fields.reason))];
            self.entries.push(Entry {
                at,
                object: self.label(&about.kind, &about.namespace, &about.name),
                facts,
            });
        }
    }

    fn label(&self, kind: &str, namespace: &str, name: &str) -> String {
        let label = format!("{}/{}", kind.to_lowercase(), self.names.steady(name));
        if namespace.is_empty() || namespace == self.namespace {
            label
        } else {
            format!("{label} -n {namespace}")
        }
    }

    /// The lines, in order.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The last `count` lines, with their columns aligned.
    pub(crate) fn last_lines(&self, count: usize) -> Vec<String> {
        let entries = &self.entries[self.entries.len().saturating_sub(count)..];
        aligned(
            entries.iter().map(|entry| (entry.at, entry.object.clone(), entry.change())).collect(),
        )
    }
}

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.last_lines(usize::MAX).iter().try_for_each(|line| writeln!(f, "{}", printable(line)))
    }
}

/// Rows of time, object and text, as lines whose columns line up.
pub(crate) fn aligned(rows: Vec<(Duration, String, String)>) -> Vec<String> {
    let times = rows.iter().map(|(at, ..)| duration::format_millis(*at).len()).max().unwrap_or(0);
    let objects = rows.iter().map(|(_, object, _)| object.len()).max().unwrap_or(0).min(48);
    let line = |(at, object, text): (Duration, String, String)| {
        format!(
            "{:times$}  {object:objects$}  {}",
            duration::format_millis(at),
            text.trim_end().replace('\n', " ")
        )
    };
    rows.into_iter().map(line).collect()
}
