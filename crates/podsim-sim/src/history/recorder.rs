//! Puts a run's entries in one order, and keeps some for its report.
//!
//! No other code runs under its lock, so another thread can take the entries of a run that hangs.

use std::{
    collections::VecDeque,
    task::{Context, Poll, Waker},
};

use parking_lot::Mutex;
use podsim_api::{Change, ChangeKind, Changes, ResourceId};

use super::Entry;
use crate::{Secrets, Setup};

/// A run that may not be made again keeps this many writes for its story.
const LAST_WRITES: usize = 500;
/// Entries other than writes wait for the next write, or until there are this many.
const MOST_UNREAD: usize = 1_024;

pub(crate) struct Recorder {
    log: Mutex<Log>,
    pub secrets: Secrets,
}

struct Log {
    changes: Changes,
    unread: VecDeque<Entry>,
    reader: Option<Waker>,
    writes: usize,
    /// How many objects there are, Events aside.
    objects: u64,
    /// The faults, starts and crashes from before `recent`.
    early: Vec<Entry>,
    recent: VecDeque<Entry>,
    most_recent: usize,
}

impl Recorder {
    /// What is waiting in `changes` existed before the run, and gets no writer.
    pub fn new(mut changes: Changes, setup: &Setup) -> Self {
        let most_recent = match setup.exit_reporter {
            _ if setup.keep_history => usize::MAX,
            Some(_) => LAST_WRITES,
            None => 0,
        };
        let existing: Vec<_> = std::iter::from_fn(|| changes.try_recv().ok()).collect();
        let (unread, early, recent, secrets) = Default::default();
        let mut log = Log {
            changes,
            unread,
            reader: None,
            writes: 0,
            objects: 0,
            early,
            recent,
            most_recent,
        };
        for change in existing {
            log.push_write(Change { writer: "".into(), ..change }, &secrets);
        }
        Self { log: Mutex::new(log), secrets }
    }

    /// Adds an entry after the writes so far.
    pub fn record(&self, entry: Entry) {
        let mut log = self.log.lock();
        log.pull(&self.secrets);
        log.push(entry);
        if log.unread.len() >= MOST_UNREAD {
            log.reader.iter().for_each(Waker::wake_by_ref);
        }
    }

    /// The oldest entry that has not been read.
    pub fn next(&self) -> Option<Entry> {
        let mut log = self.log.lock();
        log.pull(&self.secrets);
        log.unread.pop_front()
    }

    /// Waits for [`next`](Self::next). Gives none once the backend has gone.
    pub fn poll_next(&self, task: &mut Context<'_>) -> Poll<Option<Entry>> {
        let mut log = self.log.lock();
        log.reader.get_or_insert_with(|| task.waker().clone());
        if log.unread.is_empty()
            && let Some(change) = std::task::ready!(log.changes.poll_recv(task))
        {
            log.push_write(change, &self.secrets);
        }
        Poll::Ready(log.unread.pop_front())
    }

    pub fn count_writes(&self) -> usize {
        let log = self.log.lock();
        log.writes + log.changes.len()
    }

    /// How many objects there are, Events aside.
    pub fn count_objects(&self) -> u64 {
        let mut log = self.log.lock();
        log.pull(&self.secrets);
        log.objects
    }

    /// Hands over the entries that were kept.
    pub fn take(&self) -> Vec<Entry> {
        let mut log = self.log.lock();
        log.pull(&self.secrets);
        let mut entries = std::mem::take(&mut log.early);
        entries.extend(log.recent.drain(..));
        entries
    }
}

impl Log {
    fn pull(&mut self, secrets: &Secrets) {
        while let Ok(change) = self.changes.try_recv() {
            self.push_write(change, secrets);
        }
    }

    fn push_write(&mut self, change: Change, secrets: &Secrets) {
        secrets.observe(&change);
        self.writes += 1;
        match change.kind {
            _ if change.object.resource == ResourceId::EVENTS => {}
            ChangeKind::Added => self.objects += 1,
            ChangeKind::Modified => {}
            ChangeKind::Deleted => self.objects = self.objects.saturating_sub(1),
        }
        self.push(Entry::Write(change));
    }

    fn push(&mut self, entry: Entry) {
        if self.most_recent == usize::MAX || !matches!(entry, Entry::Request(_)) {
            self.recent.push_back(entry.clone());
        }
        if self.recent.len() > self.most_recent {
            let oldest = self.recent.pop_front();
            self.early.extend(oldest.filter(|entry| !matches!(entry, Entry::Write(_))));
        }
        self.unread.push_back(entry);
    }
}
