//! Sends a cycle's evictions, and plans again where the server's answers call for it.

use std::collections::BTreeSet;
use std::time::Duration;

use podsim_kube::pod;
use tokio::time::Instant;

use super::journal::Journal;
use super::{Attempt, Descheduler, Outcome, Report, journal_note};
use crate::cycle::{self, Decisions, Step};
use crate::memory::{Move, may_go_in_background};
use crate::{Note, PlanError, Snapshot};

/// No eviction is sent on a snapshot older than this, however slowly the server answers.
const FRESH_FOR: Duration = Duration::from_mins(5);

struct Sending<'s> {
    snapshot: &'s Snapshot,
    /// The UIDs of the pods whose evictions another controller may take over.
    movers: BTreeSet<&'s str>,
    journal: Option<Journal>,
    began: Instant,
    report: Report,
    /// Why the journal lacks this cycle's moves.
    unnoted: Option<String>,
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
            snapshot,
            movers: movers.filter_map(|pod| pod.metadata.uid.as_deref()).collect(),
            journal: journal.filter(|_| !self.dry_run),
            began: Instant::now(),
            report: Report { in_background: self.past.memory.in_background(), ..Report::default() },
            unnoted: None,
        };
        self.past.sent.clear();
        self.past.called.clear();
        if !self.past.unanswered.is_empty() {
            let pods = snapshot.pods.iter().filter(|it| !pod::is_terminating(it));
            let staying: BTreeSet<_> = pods.filter_map(|it| it.metadata.uid.as_ref()).collect();
            self.past.unanswered.retain(|uid, _| staying.contains(uid));
        }
        let mut progress = Progress::Outdated;
        while progress == Progress::Outdated {
            let Decisions { steps, spared, notes, spent, put_off } =
                cycle::decide(&self.policy, snapshot, &self.past, |cycle| cycle.run_profiles())?;
            let report = &mut sending.report;
            (report.spared, report.spent) = (spared, spent);
            // A later plan would only remark that the work is done.
            if report.attempts.is_empty() {
                report.notes = notes;
            }
            progress = self.follow(steps, &mut sending).await;
            if progress == Progress::Whole && self.past.call_up(put_off) {
                progress = Progress::Outdated;
            }
        }
        sending.report.notes.extend(sending.unnoted.map(journal_note));
        for Attempt { choice, outcome } in &sending.report.attempts {
            match outcome {
                Outcome::Unknown(_) => {
                    self.past.unanswered.insert(choice.uid.clone(), snapshot.now)
                }
                _ => self.past.unanswered.remove(&choice.uid),
            };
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
            self.past.memory.remember(moves(snapshot, self.past.sent.iter()));
            for step in self.past.sent.iter().filter(|it| sending.movers.contains(&*it.choice.uid))
            {
                self.past.memory.requested(&step.choice.uid, snapshot.now);
            }
        }
        Ok(sending.report)
    }

    /// Notes the steps in the journal. If not all may be taken, it returns how many may, and why.
    async fn write_ahead(
        &mut self,
        steps: &[Step],
        sending: &mut Sending<'_>,
    ) -> Option<(usize, String)> {
        let journal = sending.journal.as_mut()?;
        let (sent, has_limits) = (&self.past.sent, !self.policy.limits.is_empty());
        let all = || sent.iter().chain(steps);
        let pods: Vec<_> = all().filter(|_| has_limits).map(|step| &step.choice).collect();
        let wanted = pods.len();
        if let Some(shelf) = self.journal.as_mut().filter(|_| wanted > 0) {
            shelf.claim(sending.snapshot.now);
        }
        match journal.write(pods, moves(sending.snapshot, all()), self.deadline).await {
            Ok(noted) if noted == wanted => None,
            Ok(noted) => Some((noted.saturating_sub(sent.len()), "the journal is full".into())),
            Err(cause) if has_limits => {
                Some((0, format!("the journal could not be written: {cause}")))
            }
            Err(cause) => {
                sending.journal = None;
                sending.unnoted = Some(format!("it could not be written: {cause}"));
                None
            }
        }
    }

    /// After a refusal it goes on with the steps that hold anyway, since a plan can take seconds.
    async fn follow(&mut self, steps: Vec<Step>, sending: &mut Sending<'_>) -> Progress {
        let mut progress = Progress::Whole;
        let mut stop = self.write_ahead(&steps, sending).await;
        let mut holds = true;
        for (index, step) in steps.into_iter().enumerate() {
            if let Some((_, why)) = stop.take_if(|(allowed, _)| index == *allowed) {
                progress = Progress::Stopped(why);
            }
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

fn moves<'s>(snapshot: &Snapshot, steps: impl Iterator<Item = &'s Step>) -> Vec<Move> {
    let moves = steps.filter(|step| step.purpose.is_some());
    Move::of(snapshot, &moves.map(|step| step.choice.uid.as_str()).collect())
}

impl Outcome {
    fn is_charged(&self) -> bool {
        match self {
            Self::Evicted | Self::InBackground | Self::AlreadyGone | Self::Unknown(_) => true,
            Self::BudgetForbids(_) | Self::Throttled | Self::Refused(_) => false,
        }
    }
}
