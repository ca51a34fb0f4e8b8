//! Notices a program that works and never waits, during which virtual time cannot jump.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use nix::unistd::Pid;

use crate::Error;

/// A thread that makes no reported call for this long is interrupted, so that the others get a turn.
const FIRST_SLICE: Duration = Duration::from_secs(3);
/// The run no longer repeats after that, so further slices are short.
pub const LATER_SLICE: Duration = Duration::from_millis(10);
/// A start may compile or load for minutes. It has this many times the limit, if it goes on reading.
const WHILE_READING: u32 = 15;

pub struct SpinWatch {
    limit: Duration,
    /// When the program was first seen at work, since it was last idle.
    busy_since: Option<Instant>,
    /// The processor time of each thread when it was first seen at work, since the last read.
    first_seen: BTreeMap<Pid, Duration>,
    has_interrupted: bool,
}

impl SpinWatch {
    pub fn new(limit: Duration) -> Self {
        Self { limit, busy_since: None, first_seen: BTreeMap::new(), has_interrupted: false }
    }

    pub fn saw_idleness(&mut self) {
        *self = Self::new(self.limit);
    }

    pub fn saw_a_read(&mut self) {
        self.first_seen.clear();
    }

    /// Takes in that `thread` is at work and has used `used` in all, and `in_this_run` since its
    /// last stop. Returns whether it is to be interrupted.
    pub fn saw_work(
        &mut self,
        thread: Pid,
        used: Duration,
        in_this_run: Duration,
    ) -> Result<bool, Error> {
        let busy = self.busy_since.get_or_insert_with(Instant::now).elapsed();
        let spun = used.saturating_sub(*self.first_seen.entry(thread).or_insert(used));
        if spun > self.limit {
            return Err(Error::Spins(spun));
        }
        if busy > self.limit.saturating_mul(WHILE_READING) {
            return Err(Error::Spins(busy));
        }
        let is_over = in_this_run >= if self.has_interrupted { LATER_SLICE } else { FIRST_SLICE };
        self.has_interrupted |= is_over;
        Ok(is_over)
    }
}
