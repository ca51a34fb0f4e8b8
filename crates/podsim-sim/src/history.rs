//! The history, as a fold: each write updates the state and is shown to the observers.

use std::{
    future::poll_fn,
    ops::ControlFlow,
    sync::Arc,
    task::{Context, Poll},
};

use parking_lot::Mutex;
use podsim_apiserver::{ApiServer, Change, Changes, ResourceId};

use crate::State;

/// Sees a write and the state that it left, until it breaks off.
pub(crate) type Observer = Box<dyn FnMut(&Change, &State) -> ControlFlow<()> + Send>;

/// It costs nothing until it is first used.
#[derive(Clone)]
pub(crate) struct History {
    server: ApiServer,
    namespace: String,
    fold: Arc<Mutex<Option<Fold>>>,
}

struct Fold {
    changes: Changes,
    state: State,
    observers: Vec<Observer>,
}

impl History {
    pub fn new(server: ApiServer, namespace: &str) -> Self {
        Self { server, namespace: namespace.to_owned(), fold: Arc::default() }
    }

    /// Shows `look` the present state, and from then on shows writes to the observer it returns.
    pub fn observe(&self, look: impl FnOnce(&State) -> Option<Observer>) {
        self.with_fold(|fold| fold.observers.extend(look(&fold.state)));
    }

    pub fn with_state<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        self.with_fold(|fold| read(&fold.state))
    }

    /// Shows the observers every write so far.
    pub fn catch_up(&self) {
        if let Some(fold) = &mut *self.fold.lock() {
            fold.catch_up();
        }
    }

    /// A kind that a check has read, and that the server has at no time served.
    pub fn unserved_kind_that_was_read(&self) -> Option<ResourceId> {
        let unknown = self.fold.lock().as_ref()?.state.kinds_read_in_vain();
        let served = self.server.kinds();
        unknown.into_iter().find(|kind| served.iter().all(|resource| resource.id != *kind))
    }

    /// Drops the observers, which may hold the world that holds them.
    pub fn close(&self) {
        let fold = self.fold.lock().take();
        drop(fold);
    }

    fn with_fold<T>(&self, act: impl FnOnce(&mut Fold) -> T) -> T {
        let mut fold = self.fold.lock();
        let fold = fold.get_or_insert_with(|| {
            let follower = self.clone();
            tokio::spawn(poll_fn(move |task| follower.follow(task)));
            let state = State::new(self.namespace.clone(), self.server.clock().epoch());
            Fold { changes: self.server.subscribe(), state, observers: Vec::new() }
        });
        fold.catch_up();
        fold.state.advance(self.server.clock().now());
        act(fold)
    }

    fn follow(&self, task: &mut Context<'_>) -> Poll<()> {
        let mut fold = self.fold.lock();
        let Some(fold) = &mut *fold else { return Poll::Ready(()) };
        while let Some(change) = std::task::ready!(fold.changes.poll_recv(task)) {
            fold.apply(&change);
        }
        Poll::Ready(())
    }
}

impl Fold {
    fn catch_up(&mut self) {
        while let Ok(change) = self.changes.try_recv() {
            self.apply(&change);
        }
    }

    fn apply(&mut self, change: &Change) {
        self.state.apply(change);
        self.observers.retain_mut(|observer| observer(change, &self.state).is_continue());
    }
}
