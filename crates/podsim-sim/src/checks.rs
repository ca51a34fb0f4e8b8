//! Checks that are folded over the history, and waits.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    ops::ControlFlow::{Break, Continue},
    sync::Arc,
    time::Duration,
};

use kube::Resource;
use parking_lot::Mutex;
use podsim_kube::duration;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use crate::{
    Evidence, Failure, FailureKind, State, World, Write, content, history::OnWrite, state::Reads,
    wording::describe,
};

/// The check passes, or it fails and may say why.
type Checked = Result<(), Option<String>>;

impl World {
    /// Fails the run unless `holds` passes now and after every write.
    pub fn always(&self, name: &str, mut holds: impl FnMut(&State) -> Checked + Send + 'static) {
        let check = self.check(name);
        let reads = Arc::clone(&check.reads);
        let mut holds = move |state: &State| state.noting(&mut reads.lock(), &mut holds);
        self.history().observe(|state| {
            if let Err(reason) = holds(state) {
                self.fail(check.failure(state, "it did not hold when it was added", reason));
                return None;
            }
            Some(OnWrite::boxed(move |change, state| match holds(state) {
                Ok(()) => Continue(()),
                Err(reason) => Break(Err(check.failure(state, &describe(change), reason))),
            }))
        });
    }

    /// Fails the run unless `allowed` passes for every write to a `K` from now on.
    pub fn every_write<K>(
        &self,
        name: &str,
        mut allowed: impl FnMut(&Write<K>, &State) -> Checked + Send + 'static,
    ) where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        let check = self.check(name);
        self.history().observe(|state| {
            state.noting(&mut check.reads.lock(), State::depend_on::<K>);
            Some(OnWrite::boxed(move |change, state| {
                let Some(write) = Write::of(change) else { return Continue(()) };
                check.reads.lock().has_found_something = true;
                match allowed(&write, state) {
                    Ok(()) => Continue(()),
                    Err(reason) => Break(Err(check.failure(state, &describe(change), reason))),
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
            Some(OnWrite::boxed(move |change, state| {
                let Some(key) = Write::of(change).as_ref().and_then(&mut key) else {
                    return Continue(());
                };
                check.reads.lock().has_found_something = true;
                if let Some(first) = seen.get(&key) {
                    let (second, first) = (describe(change), duration::format(*first));
                    let cause = format!("{second}, the second time for {key:?} (first at {first})");
                    return Break(Err(check.failure(state, &cause, None)));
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
        self.backend().flush();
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
            Break(Ok(()))
        };
        self.history().observe(|state| match look(state) {
            Break(_) => None,
            Continue(()) => Some(OnWrite::boxed(move |_, state| look(state))),
        });
        let start = self.clock().elapsed();
        tokio::select! {
            biased;
            Ok(()) = has_held => Ok(()),
            () = self.outlast_faults(start, within) => {
                let message = format!("waited {} in vain until {name}", duration::format(within));
                let failure = self.failure(FailureKind::Step(name.to_owned()), message);
                let reads = std::mem::take(&mut *reads.lock());
                Err(self.with_what_was_read(failure, &reads))
            }
        }
    }

    fn with_what_was_read(&self, failure: Failure, reads: &Reads) -> Failure {
        let (inventories, closest) = self.history().with_state(|state| {
            let inventories: Vec<_> = reads.kinds.iter().map(|it| state.inventory(it)).collect();
            (inventories, reads.last.as_ref().and_then(|read| state.closest(read)))
        });
        let mut failure = inventories.iter().fold(failure, Failure::note);
        let secrets = &self.history().recorder.secrets;
        let shown = closest.map(|(object, title)| Evidence::new(title, content(&object, secrets)));
        failure.evidence.extend(shown.filter(|shown| !shown.lines.is_empty()));
        failure
    }

    fn check(&self, name: &str) -> Check {
        let reads = Arc::default();
        self.0.check_reads.0.lock().push((name.to_owned(), Arc::clone(&reads)));
        Check { name: name.to_owned(), reads }
    }
}

/// What each check has seen, by its name.
#[derive(Default)]
pub(crate) struct CheckReads(Mutex<Vec<(String, Arc<Mutex<Reads>>)>>);

impl CheckReads {
    /// The checks that asked for objects and never got one, each with what it asked for.
    pub fn idle_checks(&self) -> Vec<(String, String)> {
        let idle = |(name, reads): &(String, Arc<Mutex<Reads>>)| {
            let Reads { kinds, missed_names, has_found_something, .. } = &*reads.lock();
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
    name: String,
    reads: Arc<Mutex<Reads>>,
}

impl Check {
    fn failure(&self, state: &State, occasion: &str, reason: Option<String>) -> Failure {
        let mut message = format!("the check {:?} failed: {occasion}", self.name);
        message.extend(reason.iter().flat_map(|reason| ["\nreason: ", reason]));
        Failure::new(FailureKind::Check(self.name.clone()), state.elapsed(), message)
    }
}
