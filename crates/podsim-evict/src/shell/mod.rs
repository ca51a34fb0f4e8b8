//! The part that talks to a cluster: it reads a snapshot, and sends what the plan says.

mod carry_out;
mod events;
mod evictor;
mod journal;
mod metrics;
mod read;
mod unrepeated;

use std::fmt;
use std::time::Duration;

pub use evictor::Outcome;
use journal::{Journal, Sharing, Shelf};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::Client;
use metrics::{Average, SAMPLE_EVERY};
pub use metrics::{MetricsApi, MetricsSource};
use tokio::time::{sleep, timeout};

use crate::cycle::Past;
use crate::{Choice, Input, Note, PlanError, Policy, Spared, Spent};

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Runs a policy against a cluster, one cycle at a time.
pub struct Descheduler {
    client: Client,
    policy: Policy,
    metrics: Box<dyn MetricsSource>,
    dry_run: bool,
    in_background: bool,
    deadline: Duration,
    journal: Option<Shelf>,
    average: Average,
    past: Past,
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
    /// What counts against the limits: this cycle's evictions, those that go on in the background,
    /// and those in the journal's window.
    pub spent: Spent,
    /// The UIDs of the pods whose evictions went on in the background when the cycle began.
    pub in_background: Vec<String>,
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
    /// It keeps a journal in the ConfigMap `podsim-evict` of `kube-system`. Each of its cycles has the
    /// policy's limits, less what any other instance, such as the one before a restart, has spent of
    /// them in the last five minutes.
    pub fn new(client: Client, policy: Policy) -> Self {
        Self {
            metrics: Box::new(MetricsApi::new(client.clone())),
            client,
            policy,
            dry_run: false,
            in_background: true,
            deadline: Duration::from_secs(30),
            journal: Some(Shelf::default()),
            average: Average::default(),
            past: Past::default(),
        }
    }

    /// Has the API server judge each eviction without applying it, and writes no Events.
    #[must_use]
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Whether to follow evictions that another controller carries out, and to count them against the
    /// limits while they last. This is the descheduler's `EvictionsInBackground` gate, and it is open
    /// by default.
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

    /// Makes all cycles that begin within `window` of each other share the policy's limits, across
    /// restarts and instances. Each eviction is noted in this ConfigMap before it is asked for.
    ///
    /// A window a little shorter than the time between cycles keeps the limits those of one cycle.
    #[must_use]
    pub fn journal(self, namespace: &str, name: &str, window: Duration) -> Self {
        let window = window.try_into().unwrap_or(SignedDuration::MAX);
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        Self {
            journal: Some(Shelf { namespace, name, window, sharing: Sharing::AllCycles }),
            ..self
        }
    }

    /// Keeps no journal, so that each start has fresh limits and knows of no earlier move.
    #[must_use]
    pub fn without_journal(self) -> Self {
        Self { journal: None, ..self }
    }

    /// Reads the cluster, evicts what the policy says at the time `now`, and writes the Events.
    pub async fn cycle(&mut self, now: Timestamp) -> Result<Report, Error> {
        let (journal, remark) = self.open_journal(now).await?;
        let mut snapshot = self.read(now).await?;
        snapshot.metrics.iter_mut().for_each(|metrics| self.average.smooth(&mut metrics.nodes));
        self.past.charges = journal.iter().flat_map(|it| it.charges.clone()).collect();
        for charge in journal.iter().flat_map(|it| it.charges.iter().chain(&it.lapsed)) {
            self.past.memory.requested(&charge.uid, charge.time());
        }
        self.past.memory.remember(journal.iter().flat_map(|it| it.moves.clone()));
        self.past.memory.observe(&snapshot, self.in_background);
        let mut report = self.carry_out(&snapshot, journal).await?;
        report.notes.extend(remark.map(journal_note));
        if !self.dry_run {
            let note = self.announce(&report, now).await;
            report.notes.extend(note);
        }
        Ok(report)
    }

    /// Waits between two cycles. If the policy goes by measurements, it samples the nodes
    /// meanwhile, so that the next cycle judges them by their average and not by one moment.
    pub async fn pause(&mut self, time: Duration) {
        if !self.policy.needs().contains(&Input::Metrics) {
            return sleep(time).await;
        }
        let sampling = async {
            loop {
                // A source that fails is reported by the next cycle.
                if let Ok(mut sample) = self.in_time("metrics", self.metrics.measure_nodes()).await
                {
                    self.average.smooth(&mut sample);
                }
                sleep(SAMPLE_EVERY).await;
            }
        };
        _ = timeout(time, sampling).await;
    }

    /// Also returns what there is to say of it. Only limits are worth stopping for.
    async fn open_journal(
        &self,
        now: Timestamp,
    ) -> Result<(Option<Journal>, Option<String>), Error> {
        let Some(shelf) = &self.journal else { return Ok((None, None)) };
        let what = format!("the journal, configmap {}/{}", shelf.namespace, shelf.name);
        let has_limits = !self.policy.limits.is_empty();
        match self.in_time(&what, Journal::open(&self.client, shelf, now)).await {
            Ok(journal) => {
                let count = journal.charges.len();
                let remark = format!("{count} of its evictions count against this cycle's limits");
                Ok((Some(journal), (has_limits && count > 0).then_some(remark)))
            }
            Err(Error::Read { source, .. }) if !has_limits => {
                Ok((None, Some(format!("it could not be read: {source}"))))
            }
            Err(error) => Err(error),
        }
    }
}

fn journal_note(text: String) -> Note {
    Note { subject: "the journal".to_owned(), text }
}

impl fmt::Debug for Descheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Descheduler");
        fields.field("policy", &self.policy).field("dry_run", &self.dry_run).finish_non_exhaustive()
    }
}
