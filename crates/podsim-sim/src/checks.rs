//! Checks that are folded over the history, and waits.

use std::{
    collections::BTreeMap,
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

use crate::{Failure, FailureKind, State, World, Write, state::Reads, wording::describe};

impl World {
    /// Fails the run unless `holds` is true now and after every write.
    pub fn always(&self, name: &str, mut holds: impl FnMut(&State) -> bool + Send + 'static) {
        let check = self.check(name);
        let reads = Arc::clone(&check.reads);
        let mut holds = move |state: &State| state.noting(&mut reads.lock(), &mut holds);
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
        self.history().observe(|state| {
            state.noting(&mut check.reads.lock(), State::depend_on::<K>);
            Some(Box::new(move |change, state| {
                let Some(write) = Write::of(change) else { return Continue(()) };
                check.reads.lock().has_found_something = true;
                match allowed(&write, state) {
                    true => Continue(()),
                    false => check.violated(state, &describe(change)),
                }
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
        self.history().observe(|state| {
            state.noting(&mut check.reads.lock(), State::depend_on::<K>);
            Some(Box::new(move |change, state| {
                let Some(key) = Write::of(change).as_ref().and_then(&mut key) else {
                    return Continue(());
                };
                check.reads.lock().has_found_something = true;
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
        let reads = Arc::new(Mutex::new(Reads::default()));
        let noted = Arc::clone(&reads);
        let mut look = move |state: &State| {
            let done = held
                .take_if(|held| held.is_closed() || state.noting(&mut noted.lock(), &mut holds));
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
                let kinds = reads.lock().kinds.clone();
                for kind in &kinds {
                    message += "\nnote: ";
                    message += &self.history().with_state(|state| state.inventory(kind));
                }
                Err(self.failure(FailureKind::Step(name.to_owned()), message))
            }
        }
    }

    fn check(&self, name: &str) -> Check {
        let reads = Arc::default();
        self.sightings().0.lock().push((name.to_owned(), Arc::clone(&reads)));
        Check { world: self.clone(), name: name.to_owned(), reads }
    }
}

/// What each check has seen, by its name.
#[derive(Default)]
pub(crate) struct Sightings(Mutex<Vec<(String, Arc<Mutex<Reads>>)>>);

impl Sightings {
    /// The checks that asked for objects and never got one, each with what it asked for.
    pub fn idle_checks(&self) -> Vec<(String, String)> {
        let idle = |(name, reads): &(String, Arc<Mutex<Reads>>)| {
            let Reads { kinds, missed_names, has_found_something } = &*reads.lock();
            let kinds: Vec<_> = kinds.iter().map(|kind| kind.plural()).collect();
            let names: Vec<_> = missed_names.iter().map(String::as_str).collect();
            let named = if names.is_empty() { "" } else { " named " };
            (!kinds.is_empty() && !has_found_something).then(|| {
                let wanted = format!("{}{named}{}", kinds.join(" or "), names.join(" or "));
                (format!("the check {name:?} checked nothing"), format!("it saw no {wanted}"))
            })
        };
        self.0.lock().iter().filter_map(idle).collect()
    }
}

struct Check {
    world: World,
    name: String,
    reads: Arc<Mutex<Reads>>,
}

impl Check {
    fn violated(&self, state: &State, cause: &str) -> ControlFlow<()> {
        let message = format!("the check {:?} failed: {cause}", self.name);
        let kind = FailureKind::Check(self.name.clone());
        self.world.fail(Failure { kind, message, at: state.elapsed() });
        Break(())
    }
}
