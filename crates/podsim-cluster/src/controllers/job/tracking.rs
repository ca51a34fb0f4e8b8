//! Counting the pods that have ended, in the three steps that others can observe: the uid is listed
//! in `uncountedTerminatedPods`, the finalizer is removed, and the counter rises.

use std::collections::BTreeSet;

use super::{FINALIZER, JobSync, Outcome, attempt::Attempt, holding, verdict::Verdict};
use crate::{
    controllers::common::{Synced, nonzero, size},
    frame::time,
};

impl<'s> JobSync<'s, '_> {
    pub(super) async fn track(&mut self, verdict: Option<Verdict>) -> Synced {
        let outcome = verdict.as_ref().map(|verdict| verdict.outcome);
        let done = self.list_ended(outcome);
        if let Some(indexed) = &self.indexed {
            self.status.succeeded = nonzero(indexed.succeeded.len());
            self.status.completed_indexes =
                Some(indexed.succeeded.to_string()).filter(|text| !text.is_empty());
            self.status.failed_indexes =
                self.spec.backoff_limit_per_index.map(|_| indexed.failed.to_string());
        }
        if let Some(Verdict { outcome, reason, message }) = &verdict
            && holding(&self.status, outcome.announcement()).is_none()
        {
            self.set_condition(outcome.announcement(), "True", reason, message);
        }
        self.write_status().await?;
        for pod in done {
            self.turn.cx.remove_finalizer(&pod.object, FINALIZER).await?;
        }
        let listed =
            self.status.uncounted_terminated_pods.replace(Default::default()).unwrap_or_default();
        let raise = |counter, listed: Option<Vec<String>>| {
            nonzero(size(counter) + listed.map_or(0, |uids| uids.len()))
        };
        self.status.succeeded = raise(self.status.succeeded, listed.succeeded);
        self.status.failed = raise(self.status.failed, listed.failed);
        match verdict {
            Some(verdict) if self.terminating == 0 => self.finish(&verdict).await,
            _ => self.write_status().await,
        }
    }

    /// Lists the pods to count, and gives all whose finalizer can go.
    fn list_ended(&mut self, verdict: Option<Outcome>) -> Vec<&'s Attempt> {
        let is_over = verdict.is_some() || self.turn.is_ending();
        let is_done = |pod: &Attempt| {
            let awaits_successor =
                self.indexed.as_ref().is_some_and(|indexed| indexed.awaits_successor(pod));
            is_over || (self.outcome(pod).is_some() && !awaits_successor)
        };
        let done: Vec<_> =
            self.pods.iter().copied().filter(|pod| pod.is_tracked() && is_done(pod)).collect();
        let countable: BTreeSet<_> = self.uncounted().map(|pod| pod.name()).collect();
        let mut listed = self.status.uncounted_terminated_pods.take().unwrap_or_default();
        for pod in done.iter().filter(|pod| countable.contains(pod.name())) {
            // What still runs when a Job fails has failed with it.
            let list =
                match self.outcome(pod).or(verdict.filter(|verdict| *verdict == Outcome::Failed)) {
                    Some(Outcome::Succeeded) if self.indexed.is_none() => &mut listed.succeeded,
                    Some(Outcome::Failed) if self.blame(pod).counts() => &mut listed.failed,
                    _ => continue,
                };
            list.get_or_insert_default().push(pod.object.meta.uid.clone());
        }
        self.status.uncounted_terminated_pods = Some(listed);
        done
    }

    async fn finish(&mut self, Verdict { outcome, reason, message }: &Verdict) -> Synced {
        if *outcome == Outcome::Failed {
            self.set_condition("Failed", "True", reason, message);
            self.write_status().await?;
            self.turn.warning(reason, message);
            return Ok(());
        }
        self.set_condition("Complete", "True", reason, message);
        self.status.completion_time = Some(time::field(self.turn.now));
        self.write_status().await?;
        if self.spec.completions.is_some()
            && size(self.status.succeeded) > size(self.spec.completions)
        {
            self.turn.warning(
                "TooManySucceededPods",
                "Too many succeeded pods running after completion count reached",
            );
        }
        self.turn.normal("Completed", "Job completed");
        Ok(())
    }

    async fn write_status(&mut self) -> Synced {
        self.turn.report(&self.stored, &self.status).await?;
        self.stored = self.status.clone();
        Ok(())
    }
}
