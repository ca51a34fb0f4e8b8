//! The creates whose outcome is unknown.
//!
//! Such a create may land at any moment, and no list shows it until then. So the next creates take
//! the same names: whichever arrives first makes the pod, and the other is refused.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

/// The API server gives a request up after a minute. The rest is for whatever lies before it.
const LONGEST_DOUBT: Duration = Duration::from_mins(3);

/// The pods' names, each with the time after which its create is taken to have failed.
#[derive(Debug, Default)]
pub(super) struct Doubts(BTreeMap<String, Instant>);

impl Doubts {
    pub fn raise(&mut self, names: impl IntoIterator<Item = String>) {
        self.0.extend(names.into_iter().map(|name| (name, Instant::now() + LONGEST_DOUBT)));
    }

    /// Forgets the pods that turned out to exist, and those that no longer can.
    pub fn settle(&mut self, exists: impl Fn(&str) -> bool) {
        self.0.retain(|name, end| *end > Instant::now() && !exists(name));
    }

    pub fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// How long the last of them lasts, if there is any.
    pub fn time_left(&self) -> Option<Duration> {
        self.0.values().max().map(|end| end.saturating_duration_since(Instant::now()))
    }
}
