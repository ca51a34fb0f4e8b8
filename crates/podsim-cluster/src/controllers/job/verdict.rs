//! Whether a Job is over, and why.

use super::{JobSync, Outcome, attempt::Blame, holding, indexed::Indexed, indexes::Indexes};
use crate::{controllers::common::size, frame::time};

pub(super) struct Verdict {
    pub outcome: Outcome,
    pub reason: String,
    pub message: String,
}

impl Verdict {
    fn new(outcome: Outcome, reason: &str, message: impl Into<String>) -> Self {
        Self { outcome, reason: reason.to_owned(), message: message.into() }
    }
}

impl Outcome {
    /// The condition that a Job gets once this is its verdict.
    pub(super) fn announcement(self) -> &'static str {
        match self {
            Self::Succeeded => "SuccessCriteriaMet",
            Self::Failed => "FailureTarget",
        }
    }
}

impl JobSync<'_, '_> {
    /// The verdict that ends the Job whatever still runs. One that was announced stands, and
    /// failure comes before success.
    pub(super) fn judge(&mut self) -> Option<Verdict> {
        self.announced()
            .or_else(|| self.judge_policy())
            .or_else(|| self.judge_retries())
            .or_else(|| self.judge_deadline())
            .or_else(|| self.judge_failed_indexes(self.indexed.as_ref()?))
            .or_else(|| self.judge_success_policy(&self.indexed.as_ref()?.succeeded))
    }

    pub(super) fn judge_completions(&self) -> Option<Verdict> {
        let message = "Reached expected number of succeeded pods";
        let is_reached = self.succeeded() >= size(self.spec.completions.or(Some(1)));
        is_reached.then(|| Verdict::new(Outcome::Succeeded, "CompletionsReached", message))
    }

    fn announced(&self) -> Option<Verdict> {
        [Outcome::Succeeded, Outcome::Failed].into_iter().find_map(|outcome| {
            let condition = holding(&self.stored, outcome.announcement())?.clone();
            let (reason, message) =
                (condition.reason.unwrap_or_default(), condition.message.unwrap_or_default());
            Some(Verdict { outcome, reason, message })
        })
    }

    fn judge_policy(&self) -> Option<Verdict> {
        let mut failed = self.pods.iter().filter(|pod| self.outcome(pod) == Some(Outcome::Failed));
        failed.find_map(|pod| match self.blame(pod) {
            Blame::FailJob { message } => {
                Some(Verdict::new(Outcome::Failed, "PodFailurePolicy", message))
            }
            _ => None,
        })
    }

    fn judge_retries(&self) -> Option<Verdict> {
        let limit = size(self.spec.backoff_limit);
        let policy = self.spec.template.spec.as_ref().and_then(|pod| pod.restart_policy.as_deref());
        let restarts: usize =
            self.pods.iter().filter(|pod| !pod.has_ended()).map(|pod| pod.all_restarts).sum();
        let is_exceeded =
            self.failed() > limit || (policy == Some("OnFailure") && restarts >= limit.max(1));
        let message = "Job has reached the specified backoff limit";
        is_exceeded.then(|| Verdict::new(Outcome::Failed, "BackoffLimitExceeded", message))
    }

    fn judge_deadline(&mut self) -> Option<Verdict> {
        let seconds = self.spec.active_deadline_seconds.filter(|_| !self.is_suspended())?;
        let deadline = time::after_secs(self.status.start_time.as_ref()?.0, seconds);
        if deadline > self.turn.now {
            self.turn.wake_at(deadline);
            return None;
        }
        Some(Verdict::new(
            Outcome::Failed,
            "DeadlineExceeded",
            "Job was active longer than specified deadline",
        ))
    }

    fn judge_failed_indexes(&self, indexed: &Indexed<'_>) -> Option<Verdict> {
        let failed = indexed.failed.len();
        if self.spec.max_failed_indexes.is_some() && failed > size(self.spec.max_failed_indexes) {
            let message = "Job has exceeded the specified maximal number of failed indexes";
            return Some(Verdict::new(Outcome::Failed, "MaxFailedIndexesExceeded", message));
        }
        let is_over = failed > 0 && failed + indexed.succeeded.len() >= size(self.spec.completions);
        is_over.then(|| Verdict::new(Outcome::Failed, "FailedIndexes", "Job has failed indexes"))
    }

    fn judge_success_policy(&self, succeeded: &Indexes) -> Option<Verdict> {
        let index = self.spec.success_policy.as_ref()?.rules.iter().position(|rule| {
            let (met, all) = match rule.succeeded_indexes.as_deref() {
                None => (succeeded.len(), usize::MAX),
                text => {
                    let named = Indexes::parse(text, size(self.spec.completions));
                    (named.len() + succeeded.len() - named.union(succeeded).len(), named.len())
                }
            };
            met > 0
                && (met == all
                    || rule.succeeded_count.is_some_and(|count| met >= size(Some(count))))
        })?;
        Some(Verdict::new(
            Outcome::Succeeded,
            "SuccessPolicy",
            format!("Matched rules at index {index}"),
        ))
    }
}
