//! What an Indexed Job adds: which indexes are done, and a pod for each of the others.

use std::{collections::BTreeMap, iter};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    JobSync, Outcome,
    attempt::{Attempt, Blame, INDEX, INDEX_FAILURES, INDEX_IGNORED_FAILURES},
    indexes::Indexes,
    staffing::retry_time,
};
use crate::controllers::{common::size, edit_list};

/// A generated name keeps this much of its prefix.
const MAX_PREFIX_BYTES: usize = 58;

pub(super) struct Indexed<'s> {
    pub succeeded: Indexes,
    /// Only with `backoffLimitPerIndex` can an index fail.
    pub failed: Indexes,
    /// With that limit, the last failed pod of each index that awaits another. It keeps its
    /// finalizer until then, as it alone holds the index's count of failures.
    predecessors: BTreeMap<usize, &'s Attempt>,
}

impl<'s> Indexed<'s> {
    pub fn of(sync: &JobSync<'s, '_>) -> Self {
        let completions = size(sync.spec.completions);
        let mut succeeded = Indexes::parse(sync.stored.completed_indexes.as_deref(), completions);
        let mut failed = Indexes::parse(sync.stored.failed_indexes.as_deref(), completions);
        let mut predecessors: BTreeMap<usize, &Attempt> = BTreeMap::new();
        let ended =
            |outcome| sync.uncounted().filter(move |pod| sync.outcome(pod) == Some(outcome));
        ended(Outcome::Succeeded)
            .filter_map(|pod| pod.index)
            .for_each(|index| succeeded.insert(index));
        let Some(limit) = sync.spec.backoff_limit_per_index else {
            return Self { succeeded, failed, predecessors };
        };
        for (index, pod) in ended(Outcome::Failed).filter_map(|pod| Some((pod.index?, pod))) {
            let blame = sync.blame(pod);
            let is_last = matches!(blame, Blame::FailIndex)
                || (blame.counts() && i64::from(pod.failures) >= limit.into());
            if is_last && !succeeded.contains(index) {
                failed.insert(index);
            }
            let rank = |pod: &Attempt| (pod.earlier_failures(), pod.ended);
            let latest = predecessors.entry(index).or_insert(pod);
            if rank(pod) > rank(latest) {
                *latest = pod;
            }
        }
        predecessors.retain(|index, _| !succeeded.contains(*index) && !failed.contains(*index));
        for index in sync.active.iter().filter_map(|pod| pod.index) {
            predecessors.remove(&index);
        }
        Self { succeeded, failed, predecessors }
    }

    pub fn awaits_successor(&self, pod: &Attempt) -> bool {
        pod.index
            .and_then(|index| self.predecessors.get(&index))
            .is_some_and(|last| last.name() == pod.name())
    }

    /// The indexes below `completions` that are neither done nor `taken`, lowest first.
    pub fn pending(
        &self,
        taken: impl Iterator<Item = usize>,
        completions: usize,
    ) -> impl Iterator<Item = usize> {
        let mut closed = self.succeeded.union(&self.failed);
        taken.for_each(|index| closed.insert(index));
        let first = closed.next_missing(0);
        iter::successors(Some(first), move |index| Some(closed.next_missing(index + 1)))
            .take_while(move |index| *index < completions)
    }

    /// When the index may be tried again.
    pub fn retry_time(&self, index: usize) -> Timestamp {
        let last = self.predecessors.get(&index);
        last.map_or(Timestamp::MIN, |last| {
            retry_time(last.ended, last.earlier_failures().saturating_add(1))
        })
    }

    /// `pod`, told its index.
    pub fn pod(&self, sync: &JobSync<'_, '_>, mut pod: Value, index: usize) -> Value {
        let (job, suffix) = (sync.turn.name, format!("-{index}-"));
        let prefix = job.get(..MAX_PREFIX_BYTES - suffix.len()).unwrap_or(job);
        pod["metadata"]["generateName"] = format!("{prefix}{suffix}").into();
        pod["metadata"]["labels"][INDEX] = index.to_string().into();
        pod["spec"]["hostname"] = format!("{job}-{index}").into();
        let annotations = &mut pod["metadata"]["annotations"];
        annotations[INDEX] = index.to_string().into();
        if sync.spec.backoff_limit_per_index.is_some() {
            let (counted, ignored) = self.predecessors.get(&index).map_or((0, 0), |last| {
                let counts = u64::from(sync.blame(last).counts());
                (u64::from(last.failures) + counts, u64::from(last.ignored_failures) + 1 - counts)
            });
            annotations[INDEX_FAILURES] = counted.to_string().into();
            if ignored > 0 {
                annotations[INDEX_IGNORED_FAILURES] = ignored.to_string().into();
            }
        }
        for list in ["initContainers", "containers"] {
            pod["spec"]
                .get_mut(list)
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
                .for_each(expose_index);
        }
        pod
    }
}

fn expose_index(container: &mut Value) {
    const NAME: &str = "JOB_COMPLETION_INDEX";
    edit_list(container, "env", |env| {
        if env.iter().all(|variable| variable["name"] != NAME) {
            let path = format!("metadata.labels['{INDEX}']");
            env.push(json!({"name": NAME, "valueFrom": {"fieldRef": {"fieldPath": path}}}));
        }
    });
}

impl Attempt {
    fn earlier_failures(&self) -> u32 {
        self.failures.saturating_add(self.ignored_failures)
    }
}
