//! A sink for tests.

use std::{fmt, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{Batch, SendError, Sender};
use crate::Event;

/// Keeps events in memory, and fails on cue. Its clones are the same sink.
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    batches: Vec<Vec<Event>>,
    is_down: bool,
    failures: u32,
    lost_answers: u32,
    delay: Duration,
    rejects: Option<Box<Choice>>,
}

type Choice = dyn Fn(&Event) -> bool + Send;

impl Memory {
    /// What it has received, in order, repeats included.
    pub fn events(&self) -> Vec<Event> {
        self.0.lock().batches.concat()
    }

    /// The same, batch by batch.
    pub fn batches(&self) -> Vec<Vec<Event>> {
        self.0.lock().batches.clone()
    }

    /// While it is down it takes nothing.
    pub fn set_down(&self, is_down: bool) {
        self.0.lock().is_down = is_down;
    }

    /// It does not take the next `count` batches.
    pub fn fail_next(&self, count: u32) {
        self.0.lock().failures = count;
    }

    /// It takes the next `count` batches, and says that it has not.
    pub fn lose_answers(&self, count: u32) {
        self.0.lock().lost_answers = count;
    }

    /// Each batch takes this long to arrive.
    pub fn set_delay(&self, delay: Duration) {
        self.0.lock().delay = delay;
    }

    /// From now on it rejects every batch with an event that `is_bad`.
    pub fn reject(&self, is_bad: impl Fn(&Event) -> bool + Send + 'static) {
        self.0.lock().rejects = Some(Box::new(is_bad));
    }
}

impl Sender for Memory {
    async fn send(&mut self, batch: &Batch) -> Result<(), SendError> {
        let delay = self.0.lock().delay;
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        let mut state = self.0.lock();
        if state.is_down || use_up(&mut state.failures) {
            return Err(SendError::Unavailable("it was told to fail".into()));
        }
        if let Some(bad) = state.rejects.as_ref().and_then(|is| batch.events().find(|it| is(it))) {
            return Err(SendError::Rejected(format!("it was told to reject {}", bad.id).into()));
        }
        state.batches.push(batch.events().cloned().collect());
        match use_up(&mut state.lost_answers) {
            true => Err(SendError::Unavailable("it was told to lose the answer".into())),
            false => Ok(()),
        }
    }
}

fn use_up(count: &mut u32) -> bool {
    std::mem::replace(count, count.saturating_sub(1)) > 0
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory").field("batches", &self.0.lock().batches).finish_non_exhaustive()
    }
}
