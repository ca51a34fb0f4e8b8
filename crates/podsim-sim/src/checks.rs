//! Checks that are folded over the history, and waits.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
    ops::ControlFlow::{self, Break, Continue},
    sync::Arc,
    time::Duration,
};

use kube::Resource;
use parking_lot::Mutex;
use podsim_kube::duration;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use crate::{Failure, FailureKind, State, World, Write, wording::describe};

impl World {
    /// Fails the run unless `holds` is true now and after every write.
    pub fn always(&self, name: &str, mut holds: impl FnMut(&State) -> bool + Send + 'static) {
        let check = self.check(name);
        self.history().observe(|state| {
            if !holds(state) {
                let _ = check.violated(state, "it did not hold when it was added");
                return None;
            }
            Some(Box::new(move |change, state| match holds(state) {
                true => Continue(()),
                false => check.violated(state, &describe(change)),
            }))
        });
    }

    /// Fails the run unless `allowed` is true of every write to a `K` from now on.
    pub fn every_write<K>(
        &self,
        name: &str,
        mut allowed: impl FnMut(&Write<K>, &State) -> bool + Send + 'static,
    ) where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        let check = self.check(name);
        self.history().observe(|_| {
            Some(Box::new(move |change, state| match Write::of(change) {
                Some(write) if !allowed(&write, state) => check.violated(state, &describe(change)),
                _ => Continue(()),
            }))
        });
    }

    /// Fails the run if `key` gives the same key for two writes to a `K`.
    pub fn at_most_once<K, Key>(
        &self,
        name: &str,
        mut key: impl FnMut(&Write<K>) -> Option<Key> + Send + 'static,
    ) where
        K: Resource<DynamicType = ()> + DeserializeOwned,
        Key: Ord + Debug + Send + 'static,
    {
        let check = self.check(name);
        let mut seen = BTreeMap::new();
        self.history().observe(|_| {
            Some(Box::new(move |change, state| {
                let Some(key) = Write::of(change).as_ref().and_then(&mut key) else {
                    return Continue(());
                };
                if let Some(first) = seen.get(&key) {
                    let (second, first) = (describe(change), duration::format(*first));
                    let cause = format!("{second}, the second time for {key:?} (first at {first})");
                    return check.violated(state, &cause);
                }
                seen.insert(key, state.elapsed());
                Continue(())
            }))
        });
    }

    /// Waits until `holds` is true, now or after a write. The time starts anew after each fault.
    pub async fn until(
        &self,
        name: &str,
        within: Duration,
        mut holds: impl FnMut(&State) -> bool + Send + 'static,
    ) -> Result<(), Failure> {
        self.cluster().flush();
        let (held, has_held) = oneshot::channel();
        let mut held = Some(held);
        let kinds_read = Arc::new(Mutex::new(BTreeSet::new()));
        let noted = Arc::clone(&kinds_read);
        let mut look = move |state: &State| {
            let done = held.take_if(|held| {
                held.is_closed() || state.noting_kinds(&mut noted.lock(), &mut holds)
            });
            let Some(held) = done else { return Continue(()) };
            // The wait may have been given up.
            let _ = held.send(());
            Break(())
        };
        self.history().observe(|state| match look(state) {
            Break(()) => None,
            Continue(()) => Some(Box::new(move |_, state| look(state))),
        });
        let start = self.clock().elapsed();
        tokio::select! {
            biased;
            Ok(()) = has_held => Ok(()),
            () = self.outlast_faults(start, within) => {
                let mut message = format!("waited {} in vain until {name}", duration::format(within));
                let kinds = kinds_read.lock().clone();
                for kind in &kinds {
                    message += "\nnote: ";
                    message += &self.history().with_state(|state| state.inventory(kind));
                }
                Err(self.failure(FailureKind::Step(name.to_owned()), message))
            }
        }
    }

    fn check(&self, name: &str) -> Check {
        Check { world: self.clone(), name: name.to_owned() }
    }
}

struct Check {
    world: World,
    name: String,
}

impl Check {
    fn violated(&self, state: &State, cause: &str) -> ControlFlow<()> {
        let message = format!("the check {:?} failed: {cause}", self.name);
        let kind = FailureKind::Check(self.name.clone());
        self.world.fail(Failure { kind, message, at: state.elapsed() });
        Break(())
    }
}
