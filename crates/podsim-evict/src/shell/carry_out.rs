//! Sends a cycle's evictions, and plans again where the server's answers call for it.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use super::journal::Journal;
use super::{Attempt, Descheduler, Outcome, Report};
use crate::cycle::{self, Decisions, Step};
use crate::memory::may_go_in_background;
use crate::{Note, PlanError, Snapshot};

/// No eviction is sent on a snapshot older than this, however slowly the server answers.
const FRESH_FOR: Duration = Duration::from_mins(5);

struct Sending<'s> {
    /// The UIDs of the pods whose evictions another controller may take over.
    movers: BTreeSet<&'s str>,
    journal: Option<Journal>,
    began: Instant,
    report: Report,
}

/// How far a plan was followed.
#[derive(PartialEq)]
enum Progress {
    Whole,
    /// A refusal has freed what the pod was charged, and it stays where it is.
    Outdated,
    Stopped(String),
}

impl Descheduler {
    pub(super) async fn carry_out(
        &mut self,
        snapshot: &Snapshot,
        journal: Option<Journal>,
    ) -> Result<Report, PlanError> {
        let movers =
            snapshot.pods.iter().filter(|it| self.in_background && may_go_in_background(it));
        let mut sending = Sending {
            movers: movers.filter_map(|pod| pod.metadata.uid.as_deref()).collect(),
            journal: journal.filter(|_| !self.dry_run && !self.policy.limits.is_empty()),
            began: Instant::now(),
            report: Report { in_background: self.past.memory.in_background(), ..Report::default() },
        };
        self.past.sent.clear();
        let mut progress = Progress::Outdated;
        while progress == Progress::Outdated {
            let Decisions { steps, spared, notes, spent } =
                cycle::decide(&self.policy, snapshot, &self.past, |cycle| cycle.run_profiles())?;
            let report = &mut sending.report;
            (report.spared, report.spent) = (spared, spent);
            // A later plan would only remark that the work is done.
            if report.attempts.is_empty() {
                report.notes = notes;
            }
            progress = self.follow(steps, &mut sending).await;
        }
        match progress {
            // The refusals are kept, or the next cycle might again get no further than these pods.
            Progress::Stopped(why) => {
                let text = format!("it ended early, as {why}");
                sending.report.notes.push(Note { subject: "the cycle".to_owned(), text });
            }
            _ => self.past.refused.clear(),
        }
        if !self.dry_run {
            let moves = self.past.sent.iter().filter(|step| step.may_be_undone);
            self.past.memory.remember(snapshot, &moves.map(|it| it.choice.uid.as_str()).collect());
            for step in self.past.sent.iter().filter(|it| sending.movers.contains(&*it.choice.uid))
            {
                self.past.memory.requested(&step.choice.uid, snapshot.now);
            }
        }
        Ok(sending.report)
    }

    /// After a refusal it goes on with the steps that hold anyway, since a plan can take seconds.
    async fn follow(&mut self, steps: Vec<Step>, sending: &mut Sending<'_>) -> Progress {
        let mut progress = Progress::Whole;
        if let Some(journal) = &mut sending.journal {
            let pods = self.past.sent.iter().chain(&steps).map(|step| &step.choice).collect();
            if let Err(cause) = journal.write(pods, self.deadline).await {
                progress = Progress::Stopped(format!("the journal could not be written: {cause}"));
            }
        }
        let mut holds = progress == Progress::Whole;
        for step in steps {
            if holds && sending.began.elapsed() >= FRESH_FOR {
                progress = Progress::Stopped("its view of the cluster is five minutes old".into());
            }
            holds &= progress == Progress::Whole || (progress == Progress::Outdated && !step.leans);
            let pod = &step.choice;
            if holds {
                let outcome = self.evict(pod, sending.movers.contains(&*pod.uid)).await;
                let is_charged = outcome.is_charged();
                sending.report.attempts.push(Attempt { choice: pod.clone(), outcome });
                if is_charged {
                    self.past.sent.push(step);
                    continue;
                }
                self.past.refused.insert(pod.uid.clone());
                progress = Progress::Outdated;
            }
            if !step.is_paid {
                sending.report.spent.shift(&pod.namespace, pod.node.as_deref(), -1);
            }
        }
        progress
    }
}

impl Outcome {
    fn is_charged(&self) -> bool {
        match self {
            Self::Evicted | Self::InBackground | Self::AlreadyGone | Self::Unknown(_) => true,
            Self::BudgetForbids(_) | Self::Throttled | Self::Refused(_) => false,
        }
    }
}
