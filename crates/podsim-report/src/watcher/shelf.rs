//! The pods that are finished and reported, and which of them go when there are too many.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;

#[derive(Default)]
pub(super) struct Shelf {
    /// By queue: since when, and the uid.
    queues: BTreeMap<String, BTreeSet<(Timestamp, String)>>,
    /// By uid: the queue, and since when.
    places: BTreeMap<String, (String, Timestamp)>,
}

impl Shelf {
    pub fn put(&mut self, uid: &str, queue: &str, since: Timestamp) {
        self.remove(uid);
        self.places.insert(uid.to_owned(), (queue.to_owned(), since));
        self.queues.entry(queue.to_owned()).or_default().insert((since, uid.to_owned()));
    }

    pub fn remove(&mut self, uid: &str) {
        let Some((uid, (queue, since))) = self.places.remove_entry(uid) else { return };
        let pods = self.queues.entry(queue.clone()).or_default();
        pods.remove(&(since, uid));
        if pods.is_empty() {
            self.queues.remove(&queue);
        }
    }

    /// If there are more than `most`, takes out the oldest of the queue that has most.
    pub fn take_surplus(&mut self, most: usize) -> Option<String> {
        if self.places.len() <= most {
            return None;
        }
        let (_, uid) = self.queues.values().max_by_key(|pods| pods.len())?.first()?.clone();
        self.remove(&uid);
        Some(uid)
    }
}
