//! What a run keeps for its report. Another thread can take it, if the run's own never returns.

use std::{
    collections::VecDeque,
    future::poll_fn,
    sync::Arc,
    task::{Poll, ready},
};

use parking_lot::Mutex;
use podsim_apiserver::{ApiServer, Change, Changes};

use crate::{LogLine, Report, Secrets, Setup};

/// A run that may not be made again keeps this many writes for its story.
const LAST_WRITES: usize = 500;

#[derive(Clone, Default)]
pub(crate) struct Recorder {
    writes: Arc<Mutex<Option<Writes>>>,
    pub lines: Arc<Mutex<Vec<LogLine>>>,
    secrets: Secrets,
}

struct Writes {
    changes: Changes,
    kept: VecDeque<Change>,
    most: usize,
}

impl Recorder {
    pub fn follow(&self, server: &ApiServer, setup: &Setup) {
        let most = match setup.last_words {
            _ if setup.keep_history => usize::MAX,
            Some(_) => LAST_WRITES,
            None => 0,
        };
        let mut writes = Writes { changes: server.subscribe(), kept: VecDeque::new(), most };
        while let Ok(existing) = writes.changes.try_recv() {
            writes.keep(Change { writer: "".into(), ..existing }, &self.secrets);
        }
        *self.writes.lock() = Some(writes);
        let this = self.clone();
        tokio::spawn(poll_fn(move |task| {
            if let Some(writes) = &mut *this.writes.lock() {
                while let Some(change) = ready!(writes.changes.poll_recv(task)) {
                    writes.keep(change, &this.secrets);
                }
            }
            Poll::Ready(())
        }));
    }

    /// Hands all that was kept to `report`.
    pub fn complete<T>(&self, mut report: Report<T>) -> Report<T> {
        if let Some(mut writes) = self.writes.lock().take() {
            while let Ok(change) = writes.changes.try_recv() {
                writes.keep(change, &self.secrets);
            }
            report.history = writes.kept.into();
        }
        report.logs = std::mem::take(&mut self.lines.lock());
        report.secrets = self.secrets.clone();
        report.hide(&self.secrets);
        report
    }
}

impl Writes {
    fn keep(&mut self, change: Change, secrets: &Secrets) {
        secrets.observe(&change);
        self.kept.push_back(change);
        if self.kept.len() > self.most {
            self.kept.pop_front();
        }
    }
}
