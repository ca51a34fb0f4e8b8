//! No create takes the pool beyond `poolMax`, strays apart.
//!
//! A create takes no precondition, so nothing stops one that is on its way. It is a stray if a newer
//! instance has taken over when it lands, or if its repeat has made a pod that has gone again.

use std::collections::BTreeMap;

use super::{
    safety::{Verdict, ensure},
    seen::Pod,
};

#[derive(Default)]
pub struct Ceiling {
    /// The revision of each instance's latest list.
    lists: BTreeMap<usize, u64>,
    /// By a pod's name, the instance that first asked for it and the list that it went by.
    asked: BTreeMap<String, (usize, u64)>,
    /// The revision at which each stray landed.
    strays: BTreeMap<String, u64>,
}

impl Ceiling {
    pub fn listed(&mut self, instance: usize, revision: u64) {
        self.lists.insert(instance, revision);
    }

    pub fn asked(&mut self, instance: usize, pod: &str) {
        let list = self.lists.get(&instance).copied().unwrap_or_default();
        self.asked.entry(pod.to_owned()).or_insert((instance, list));
    }

    /// `pods` are all that there have been before this one.
    pub fn landed(
        &mut self,
        pod: &str,
        revision: u64,
        pods: &BTreeMap<String, Pod>,
        pool_max: usize,
    ) -> Verdict {
        let (instance, list) = self.asked[pod];
        if pods.contains_key(pod) || self.lists.keys().any(|other| *other > instance) {
            self.strays.insert(pod.to_owned(), revision);
            return Ok(());
        }
        let was_unforeseen = |it: &Pod| self.strays.get(&it.name).is_some_and(|at| *at > list);
        let live = pods.values().filter(|it| it.is_live && !was_unforeseen(it)).count() + 1;
        ensure!(live <= pool_max, "a create took the pool to {live} pods");
        Ok(())
    }
}
