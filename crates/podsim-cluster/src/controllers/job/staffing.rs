//! Starting and stopping a Job's pods.

use std::{cmp::Reverse, collections::BTreeSet, iter, mem, time::Duration};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{FINALIZER, JobSync, Outcome, attempt::Attempt};
use crate::{
    controllers::{
        common::{BURST, Synced, size, template},
        edit_list,
    },
    frame::time,
};

const FIRST_BACK_OFF: Duration = Duration::from_secs(10);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(600);

/// When the next pod may start, after so many failures in a row.
pub(super) fn retry_time(last_failure: Timestamp, failures: u32) -> Timestamp {
    let Some(doublings) = failures.checked_sub(1) else { return Timestamp::MIN };
    time::after(last_failure, time::doubled(FIRST_BACK_OFF, doublings, LONGEST_BACK_OFF))
}

/// The failures since the last success. Like the real controller's, it is kept only in memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Streak {
    failures: u32,
    last: Timestamp,
}

impl Streak {
    pub fn extend(&mut self, endings: impl Iterator<Item = (Timestamp, Outcome)>) {
        let mut endings: Vec<_> = endings.collect();
        endings.sort_by_key(|(at, outcome)| (*at, Reverse(*outcome)));
        for (at, outcome) in endings {
            self.last = at;
            self.failures =
                if outcome == Outcome::Failed { self.failures.saturating_add(1) } else { 0 };
        }
    }
}

impl<'s> JobSync<'s, '_> {
    /// Deletes the pods of a Job that is over. They keep their finalizers, to be counted.
    pub(super) async fn stop_all(&mut self) -> Synced {
        while let Some(pod) = self.active.last() {
            self.turn.delete_pod(pod).await?;
            self.active.pop();
            self.terminating += 1;
        }
        Ok(())
    }

    /// Deletes the pods that are too many or, if there are none, creates those that are missing.
    pub(super) async fn staff(&mut self, streak: &Streak) -> Synced {
        let wanted = self.wanted();
        self.turn.limit_pods(wanted)?;
        let surplus = self.take_surplus(wanted);
        for pod in &surplus {
            // Without its finalizer it does not count as a failure.
            self.turn.cx.remove_finalizer(&pod.object, FINALIZER).await?;
            self.turn.delete_pod(pod).await?;
            self.terminating += 1;
        }
        let holding_places =
            self.active.len() + if self.waits_for_terminating() { self.terminating } else { 0 };
        let missing = wanted.saturating_sub(holding_places).min(BURST);
        if !surplus.is_empty() || missing == 0 {
            return Ok(());
        }
        let allowed = retry_time(streak.last, streak.failures);
        if self.spec.backoff_limit_per_index.is_none() && allowed > self.turn.now {
            self.turn.wake_at(allowed);
            self.is_backing_off = true;
            return Ok(());
        }
        let pods = self.manifests(missing)?;
        Ok(self.turn.create_pods(pods.into_iter()).await?)
    }

    fn wanted(&self) -> usize {
        let parallelism = size(self.spec.parallelism);
        match self.spec.completions {
            _ if self.is_suspended() => 0,
            // In a work queue, one success means that the work has run out.
            None if self.succeeded() > 0 => self.active.len(),
            None => parallelism,
            completions => size(completions).saturating_sub(self.succeeded()).min(parallelism),
        }
    }

    /// Takes out of the active pods those without an index of their own, and then the least advanced.
    fn take_surplus(&mut self, wanted: usize) -> Vec<&'s Attempt> {
        let mut pods = mem::take(&mut self.active);
        pods.sort_by_key(|pod| {
            Reverse((pod.progress(), Reverse((pod.ready_since, pod.restarts, pod.created()))))
        });
        let (mut seen, completions) = (BTreeSet::new(), size(self.spec.completions));
        let is_useful = |pod: &&Attempt| {
            self.indexed.is_none()
                || pod.index.is_some_and(|index| index < completions && seen.insert(index))
        };
        let (mut kept, mut surplus): (Vec<_>, Vec<_>) = pods.into_iter().partition(is_useful);
        surplus.extend(kept.split_off(wanted.min(kept.len())));
        self.active = kept;
        surplus
    }

    fn manifests(&mut self, missing: usize) -> Synced<Vec<Value>> {
        let mut pod = template::pod(&template::of(self.turn.owner)?, self.turn.name);
        edit_list(&mut pod["metadata"], "finalizers", |finalizers| {
            finalizers.retain(|finalizer| finalizer != FINALIZER);
            finalizers.push(FINALIZER.into());
        });
        let Some(indexed) = &self.indexed else {
            return Ok(iter::repeat_n(pod, missing).collect());
        };
        let holds_place =
            |pod: &&&Attempt| pod.is_active() || (self.waits_for_terminating() && !pod.has_ended());
        let taken = self.pods.iter().filter(holds_place).filter_map(|pod| pod.index);
        let pending: Vec<_> =
            indexed.pending(taken, size(self.spec.completions)).take(missing).collect();
        let mut pods = Vec::new();
        for &index in &pending {
            match indexed.retry_time(index) {
                allowed if allowed > self.turn.now => self.turn.wake_at(allowed),
                _ => pods.push(indexed.pod(self, pod.clone(), index)),
            }
        }
        self.is_backing_off = pods.is_empty() && !pending.is_empty();
        Ok(pods)
    }
}
