//! A work queue with timers.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::jiff::Timestamp;

use super::{Key, time};

/// The back-off of client-go's default rate limiter.
const FIRST_RETRY: Duration = Duration::from_millis(5);
const LONGEST_RETRY: Duration = Duration::from_secs(1000);

/// When a key is due, and its place among those due then.
type Slot = (Timestamp, u64);

/// Keys in the order in which they fall due; first in, first out among equals.
///
/// A key is in the queue at most once, at the earliest time asked for. So whoever works on a key
/// asks again for any later time that it still needs.
pub(crate) struct Queue<K = Key> {
    order: BTreeMap<Slot, K>,
    slots: BTreeMap<K, Slot>,
    failures: BTreeMap<K, u32>,
    added: u64,
    first_retry: Duration,
    longest_retry: Duration,
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        Self::with_back_off(FIRST_RETRY, LONGEST_RETRY)
    }
}

impl<K> Queue<K> {
    pub fn with_back_off(first_retry: Duration, longest_retry: Duration) -> Self {
        let (order, slots, failures) = Default::default();
        Self { order, slots, failures, added: 0, first_retry, longest_retry }
    }
}

impl<K: Ord + Clone> Queue<K> {
    /// Makes `key` due at once.
    pub fn add(&mut self, key: K, now: Timestamp) {
        self.add_at(key, now);
    }

    /// Makes `key` due at `due`, unless it is due sooner.
    pub fn add_at(&mut self, key: K, due: Timestamp) {
        if self.slots.get(&key).is_none_or(|(queued, _)| due < *queued) {
            self.reschedule(key, due);
        }
    }

    /// Makes `key` due at `due`, even if that puts it off.
    pub fn reschedule(&mut self, key: K, due: Timestamp) {
        self.added += 1;
        let slot = (due, self.added);
        if let Some(old) = self.slots.insert(key.clone(), slot) {
            self.order.remove(&old);
        }
        self.order.insert(slot, key);
    }

    /// Makes `key` due after a delay that doubles with each retry since [`Self::forget`].
    pub fn retry(&mut self, key: K, now: Timestamp) {
        let failures = self.failures.entry(key.clone()).or_default();
        let delay = time::doubled(self.first_retry, *failures, self.longest_retry);
        *failures = failures.saturating_add(1);
        self.add_at(key, time::after(now, delay));
    }

    /// Resets the delay of [`Self::retry`].
    pub fn forget(&mut self, key: &K) {
        self.failures.remove(key);
    }

    /// Whether any key has been retried, and not yet forgotten.
    pub fn has_failures(&self) -> bool {
        !self.failures.is_empty()
    }

    /// Drops all that is known of `key`.
    pub fn remove(&mut self, key: &K) {
        self.forget(key);
        if let Some(slot) = self.slots.remove(key) {
            self.order.remove(&slot);
        }
    }

    /// Takes the first key that is due.
    pub fn pop(&mut self, now: Timestamp) -> Option<K> {
        let key = self.order.first_entry().filter(|first| first.key().0 <= now)?.remove();
        self.slots.remove(&key);
        Some(key)
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.order.first_key_value().map(|((due, _), _)| *due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(millis: i64) -> Timestamp {
        Timestamp::from_millisecond(millis).unwrap()
    }

    #[test]
    fn a_key_is_queued_once_at_its_earliest_time() {
        let mut queue = Queue::default();
        queue.add_at('a', at(9));
        queue.add('c', at(1));
        queue.add('b', at(1));
        queue.add('c', at(1));
        queue.add_at('a', at(5));
        queue.add_at('a', at(7));
        assert_eq!([(); 3].map(|()| queue.pop(at(4))), [Some('c'), Some('b'), None]);
        assert_eq!(queue.next_due(), Some(at(5)));
        assert_eq!([(); 2].map(|()| queue.pop(at(9))), [Some('a'), None]);
    }

    #[test]
    fn retries_back_off_up_to_a_limit_until_forgotten() {
        let mut queue = Queue::default();
        let delay = |queue: &mut Queue<char>| {
            queue.retry('a', at(0));
            let due = queue.next_due().unwrap();
            queue.pop(due);
            due.as_millisecond()
        };
        let delays: Vec<_> = (0..70).map(|_| delay(&mut queue)).collect();
        assert_eq!((&delays[..3], delays[69]), (&[5, 10, 20][..], 1_000_000));
        queue.forget(&'a');
        assert_eq!(delay(&mut queue), 5);
    }
}
