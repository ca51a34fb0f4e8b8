//! The part that talks to a cluster: it reads a snapshot, and sends what the plan says.

mod events;
mod evictor;
mod read;

use std::fmt;
use std::time::Duration;

pub use evictor::Outcome;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
pub use read::{MetricsApi, MetricsSource};

use crate::memory::{Answer, Answers, Memory, may_go_in_background};
use crate::{Choice, Note, PlanError, Policy, Snapshot, Spared, cycle};

/// Runs a policy against a cluster, one cycle at a time.
pub struct Descheduler {
    client: Client,
    policy: Policy,
    metrics: Box<dyn MetricsSource>,
    dry_run: bool,
    in_background: bool,
    deadline: Duration,
    memory: Memory,
}

/// What one cycle did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Each eviction that was asked for, in order.
    pub attempts: Vec<Attempt>,
    /// The pods that were chosen and stay.
    pub spared: Vec<Spared>,
    /// What else an operator should know.
    pub notes: Vec<Note>,
}

/// One request to evict.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attempt {
    /// The pod, and why it was chosen.
    pub choice: Choice,
    /// What came of it.
    pub outcome: Outcome,
}

/// Why a cycle could not begin.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Something that the policy needs could not be read.
    #[error("cannot read {what}")]
    Read {
        /// The resource.
        what: String,
        /// The cause.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The policy does not apply to this cluster.
    #[error(transparent)]
    Plan(#[from] PlanError),
}

impl Descheduler {
    /// One that evicts for real, and gives each request 30 seconds.
    ///
    /// Turn the client's `default_retry` off: it would wait out refusals until the deadline.
    pub fn new(client: Client, policy: Policy) -> Self {
        Self {
            metrics: Box::new(MetricsApi::new(client.clone())),
            client,
            policy,
            dry_run: false,
            in_background: false,
            deadline: Duration::from_secs(30),
            memory: Memory::default(),
        }
    }

    /// Has the API server judge each eviction without applying it, and writes no Events.
    #[must_use]
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Follows evictions that another controller carries out, and counts them against the limits
    /// while they last. This is the descheduler's `EvictionsInBackground` gate.
    #[must_use]
    pub fn evictions_in_background(self, in_background: bool) -> Self {
        Self { in_background, ..self }
    }

    /// How long to wait for any one answer.
    #[must_use]
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Takes measurements from `source` in place of the Kubernetes metrics API.
    #[must_use]
    pub fn metrics(self, source: impl MetricsSource + 'static) -> Self {
        Self { metrics: Box::new(source), ..self }
    }

    /// Reads the cluster, evicts what the policy says at the time `now`, and writes the Events.
    pub async fn cycle(&mut self, now: Timestamp) -> Result<Report, Error> {
        let snapshot = self.read(now).await?;
        self.memory.observe(&snapshot, self.in_background);
        let mut report = self.carry_out(&snapshot).await?;
        if !self.dry_run {
            let with = |outcome: Outcome| {
                let attempts = report.attempts.iter().filter(move |it| it.outcome == outcome);
                attempts.map(|attempt| attempt.choice.uid.as_str())
            };
            with(Outcome::InBackground).for_each(|uid| self.memory.requested(uid, now));
            self.memory.remember(&snapshot, &with(Outcome::Evicted).collect());
            let note = self.announce(&report, now).await;
            report.notes.extend(note);
        }
        Ok(report)
    }

    /// Follows the plan. An answer that the plan did not expect frees what the pod had been
    /// charged, so the rest is planned again.
    async fn carry_out(&self, snapshot: &Snapshot) -> Result<Report, PlanError> {
        let movers =
            snapshot.pods.iter().filter(|it| self.in_background && may_go_in_background(it));
        let movers: Vec<_> = movers.filter_map(|pod| pod.metadata.uid.as_ref()).collect();
        let (mut answers, mut attempts, mut charged) = (Answers::new(), Vec::new(), Vec::new());
        'plan: loop {
            let plan = cycle::decide(&self.policy, snapshot, &self.memory, &answers)?;
            let mut notes = plan.notes;
            let Some(rest) = plan.evictions.strip_prefix(&charged[..]) else {
                // What was sent is no longer counted, so going on could pass a limit.
                let text = "the cycle ended early, as a plugin did not repeat its choices".into();
                notes.push(Note { subject: "plugins".into(), text });
                return Ok(Report { attempts, spared: plan.spared, notes });
            };
            for choice in rest {
                let outcome = self.evict(choice, movers.contains(&&choice.uid)).await;
                let answer = outcome.answer();
                answers.insert(choice.uid.clone(), answer);
                attempts.push(Attempt { choice: choice.clone(), outcome });
                if answer != Answer::Charged {
                    continue 'plan;
                }
                charged.push(choice.clone());
            }
            return Ok(Report { attempts, spared: plan.spared, notes });
        }
    }
}

impl fmt::Debug for Descheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Descheduler");
        fields.field("policy", &self.policy).field("dry_run", &self.dry_run).finish_non_exhaustive()
    }
}
