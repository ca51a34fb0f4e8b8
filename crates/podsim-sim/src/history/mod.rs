//! The history, as a fold: each entry updates the state and is shown to the oracles.

mod entry;
mod recorder;

use std::{
    future::poll_fn,
    ops::ControlFlow,
    sync::Arc,
    task::{Context, Poll},
};

use parking_lot::Mutex;
use podsim_api::Change;
use podsim_kube::Clock;

pub use self::entry::{CallRecord, Entry, InstanceId, Life};
pub(crate) use self::recorder::Recorder;
use crate::{Failure, State, limits::RunLimits};

/// Whether an oracle wants to see more. One that breaks off with a failure fails the run.
pub type Progress = ControlFlow<Result<(), Failure>>;

/// Judges a run by its history.
pub trait Oracle: Send {
    /// Looks at one entry, and at the state that it left. It must not call back into the world.
    fn observe(&mut self, entry: &Entry, state: &State) -> Progress;
}

/// An oracle that looks only at writes.
pub(crate) struct OnWrite<F>(F);

impl<F: FnMut(&Change, &State) -> Progress + Send + 'static> OnWrite<F> {
    pub fn boxed(observe: F) -> Box<dyn Oracle> {
        Box::new(Self(observe))
    }
}

impl<F: FnMut(&Change, &State) -> Progress + Send> Oracle for OnWrite<F> {
    fn observe(&mut self, entry: &Entry, state: &State) -> Progress {
        match entry {
            Entry::Write(change) => (self.0)(change, state),
            _ => ControlFlow::Continue(()),
        }
    }
}

pub(crate) struct History {
    pub recorder: Arc<Recorder>,
    limits: Arc<RunLimits>,
    clock: Clock,
    fold: Mutex<Fold>,
}

struct Fold {
    state: State,
    oracles: Vec<Box<dyn Oracle>>,
}

impl History {
    /// Starts to fold what `recorder` gets into `state`, in a task of the current runtime.
    pub fn start(
        recorder: Arc<Recorder>,
        state: State,
        limits: Arc<RunLimits>,
        clock: Clock,
    ) -> Arc<Self> {
        let fold = Mutex::new(Fold { state, oracles: Vec::new() });
        let history = Arc::new(Self { recorder, limits, clock, fold });
        let follower = Arc::clone(&history);
        tokio::spawn(poll_fn(move |task| follower.follow(task)));
        history
    }

    /// Shows `look` the present state, and from then on shows entries to the oracle that it returns.
    pub fn observe(&self, look: impl FnOnce(&State) -> Option<Box<dyn Oracle>>) {
        self.with_fold(|fold| fold.oracles.extend(look(&fold.state)));
    }

    pub fn with_state<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        self.with_fold(|fold| read(&fold.state))
    }

    /// Shows the oracles every entry so far.
    pub fn catch_up(&self) {
        self.with_fold(|_| ());
    }

    /// Drops the oracles, which may hold the world that holds them.
    pub fn close(&self) {
        let oracles = std::mem::take(&mut self.fold.lock().oracles);
        drop(oracles);
    }

    fn with_fold<T>(&self, act: impl FnOnce(&mut Fold) -> T) -> T {
        let mut fold = self.fold.lock();
        while let Some(entry) = self.recorder.next() {
            self.apply(&mut fold, &entry);
        }
        fold.state.advance(self.clock.now());
        act(&mut fold)
    }

    fn follow(&self, task: &mut Context<'_>) -> Poll<()> {
        let mut fold = self.fold.lock();
        while let Some(entry) = std::task::ready!(self.recorder.poll_next(task)) {
            self.apply(&mut fold, &entry);
        }
        Poll::Ready(())
    }

    fn apply(&self, Fold { state, oracles }: &mut Fold, entry: &Entry) {
        if let Entry::Write(change) = entry {
            state.apply(change);
        }
        oracles.retain_mut(|oracle| match oracle.observe(entry, state) {
            ControlFlow::Continue(()) => true,
            ControlFlow::Break(Ok(())) => false,
            ControlFlow::Break(Err(failure)) => {
                self.limits.fail(failure);
                false
            }
        });
    }
}
