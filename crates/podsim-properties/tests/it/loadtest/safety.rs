//! The properties of a history: each write is judged as it comes.

use std::{ops::Range, time::Duration};

use podsim_apiserver::{Change, ChangeKind, ResourceId};
use podsim_loadtest::Registry;
use podsim_sim::{Report, faults::FaultKind};
use serde_json::Value;

use super::{
    Coverage,
    case::{Case, Story, THRESHOLD, Weather},
    ledger::{Ledger, Life, is_final, status_of, tests, time_of},
    play::{Milestones, Sent},
    shapes,
};
use crate::support::{Verdict, ensure};

/// Between a pass's look at the pods and its next write lie a few requests, of at most 5 s each.
const ONE_LOOK: Duration = Duration::from_secs(20);

struct Judge<'a> {
    case: &'a Case,
    registry: &'a Registry,
    report: &'a Report<Milestones>,
    sent: &'a [Sent],
    coverage: &'a mut Coverage,
    /// As it was before the write that is judged.
    ledger: Ledger,
}

pub fn judge(
    case: &Case,
    registry: &Registry,
    report: &Report<Milestones>,
    sent: &[Sent],
    coverage: &mut Coverage,
) -> Result<Ledger, String> {
    let mut judge = Judge { case, registry, report, sent, coverage, ledger: Ledger::default() };
    for change in report.writes() {
        judge.write(change).map_err(|why| format!("{why}, at {:?}", time_of(change)))?;
        judge.ledger.record(case, change);
    }
    Ok(judge.ledger)
}

impl Judge<'_> {
    fn write(&mut self, change: &Change) -> Verdict {
        let (object, origin) = (&change.object, self.ledger.origin(&change.object));
        if podsim_sim::author(change).is_none() {
            return origin.map_or(Ok(()), |uid| self.load(&uid, change));
        }
        ensure!(origin.is_some(), "it wrote {}, which no test owns", object.meta.name);
        let uid = &origin.unwrap();
        match change.kind {
            ChangeKind::Deleted if object.resource == tests() => self.clean_up(uid, change),
            _ if object.resource == tests() => self.status(uid, change),
            ChangeKind::Added => self.creation(uid, change),
            _ => Ok(()),
        }
    }

    /// A create takes no precondition, so the slower of two instances may make one too late.
    fn is_alone(&self) -> bool {
        self.case.weather != Weather::Overlaps
    }

    /// The most by which an instance's calendar is ahead, and behind.
    fn skew(&self) -> (Duration, Duration) {
        let most =
            |sign: i32| self.sent.iter().filter_map(|it| (it.lead * sign).try_into().ok()).max();
        (most(1).unwrap_or_default(), most(-1).unwrap_or_default())
    }

    /// When a write was sent, if a fault held it up on its way.
    fn held_up_since(&self, change: &Change) -> Option<Duration> {
        use FaultKind::*;
        let object = format!("{}/{}", change.object.kind().to_lowercase(), change.object.meta.name);
        let strike = self.report.strikes.iter().find(|it| {
            let lands = it.at + it.fault.effect.lasts();
            [LateWrite, Latency, Pause].contains(&it.fault.fault_kind())
                && it.target.split(' ').nth(1) == Some(&object)
                && !it.target.starts_with("get ")
                && lands.abs_diff(time_of(change)) <= Duration::from_millis(1)
        });
        strike.map(|it| it.at)
    }

    /// For how long the controller has stood still in a span.
    fn paused(&self, span: Range<Duration>) -> Duration {
        let pauses =
            self.report.strikes.iter().filter(|it| it.fault.fault_kind() == FaultKind::Pause);
        let ends = pauses.map(|it| (it.at, it.at + it.fault.effect.lasts()));
        ends.map(|(from, to)| to.min(span.end).saturating_sub(from.max(span.start))).sum()
    }

    fn load(&self, uid: &str, change: &Change) -> Verdict {
        if change.object.resource != ResourceId::PODS || change.kind != ChangeKind::Added {
            return Ok(());
        }
        let life = &self.ledger.lives[uid];
        let job = &life.jobs[&change.object.meta.controller().unwrap().uid].name;
        ensure!(life.load()[job.as_str()] < life.width(job), "the load of {job} started twice");
        Ok(())
    }

    fn creation(&mut self, uid: &str, change: &Change) -> Verdict {
        let (life, object) = (&self.ledger.lives[uid], &change.object);
        let (name, held_up) = (&object.meta.name, self.held_up_since(change));
        // A create takes no precondition, so nothing can call back one that is on its way.
        let was_before_it = |at: Duration| held_up.is_none_or(|sent| at < sent);
        if object.resource == ResourceId::NAMESPACES {
            // Names are unique, so it has one at a time.
            ensure!(*name == life.name, "test {} got the namespace {name}", life.name);
        } else {
            let owner = self.ledger.namespaces.get(&object.meta.namespace).cloned().flatten();
            ensure!(object.meta.namespace == life.name, "{name} is outside its test's namespace");
            let was_replaced_meanwhile = held_up.is_some() && life.has_lost_its_namespace;
            ensure!(
                owner.as_deref() == Some(uid) || was_replaced_meanwhile || !self.is_alone(),
                "{name} is in another's namespace"
            );
        }
        let is_late = [life.final_at, life.launched_at].into_iter().flatten().any(was_before_it);
        ensure!(!(is_late && self.is_alone()), "{name} was created after the launch or the end");
        if object.resource == ResourceId::JOBS && life.test.type_ == "JMeter" {
            let sent = held_up.unwrap_or(time_of(change));
            let is_fresh =
                |until| sent.saturating_sub(until) <= ONE_LOOK + self.paused(until..sent);
            ensure!(
                life.workers_ready_until.is_some_and(is_fresh),
                "the master was created before its workers were ready"
            );
            self.coverage.note("a master that waited for its workers");
        }
        shapes::refers_only_to_earlier(object, &life.made)
    }

    fn status(&mut self, uid: &str, change: &Change) -> Verdict {
        let (life, new) = (&self.ledger.lives[uid], status_of(&change.object));
        let old = &life.status;
        let rank = |status: &Value| {
            let phases = ["creating", "starting", "running", "finished", "errored"];
            phases.iter().position(|phase| status["phase"] == *phase)
        };
        let keeps = |key: &str| old[key] == new[key];
        let is_legal =
            if is_final(old) { keeps("phase") && keeps("reason") } else { rank(old) <= rank(&new) };
        ensure!(is_legal, "the phase went from {} to {}", old["phase"], new["phase"]);
        ensure!(old["launch"].is_null() || keeps("launch"), "the launch record was rewritten");
        if !is_final(&new) && self.is_alone() {
            self.has_seen_no_failure(life, change)?;
        }
        if !keeps("launch") {
            shapes::judge(life, self.registry, self.coverage)?;
            let mut strikes = self.report.strikes.iter().filter(|it| it.at < time_of(change));
            let was_cut_short = strikes
                .any(|it| it.target.starts_with("create") && !it.target.contains("namespace"));
            self.coverage.note_if(was_cut_short, "launched after a fault struck a create");
        }
        match new["phase"].as_str().filter(|_| !keeps("phase")) {
            Some("running") => has_run(life),
            Some("finished") => has_finished(life),
            Some("errored") => self.has_really_failed(uid, &new, time_of(change)),
            _ => Ok(()),
        }
    }

    /// The pass that writes this status looked at the Jobs before any had failed.
    fn has_seen_no_failure(&self, life: &Life, written: &Change) -> Verdict {
        let failed = life.jobs.values().filter_map(|job| job.failed).min();
        let Some((_, failed_at)) = failed else { return Ok(()) };
        let path = format!("/apis/batch/v1/namespaces/{}/jobs", life.name);
        let (version, held_up) =
            (written.object.meta.resource_version, self.held_up_since(written));
        let is_look = |it: &&Sent| {
            it.path == path && it.revision < version && held_up.is_none_or(|sent| it.at < sent)
        };
        let looked_at = self.sent.iter().rfind(is_look).unwrap().revision;
        ensure!(looked_at < failed_at, "a pass saw a failed Job, and let the test go on");
        Ok(())
    }

    fn has_really_failed(&self, uid: &str, status: &Value, now: Duration) -> Verdict {
        let life = &self.ledger.lives[uid];
        let (reason, message) =
            (status["reason"].as_str().unwrap(), status["message"].as_str().unwrap());
        let is_true = match reason {
            "InvalidSpec" => life.test.story == Story::WrongSpec && message.starts_with("spec."),
            "NamespaceTaken" => life.test.story == Story::Squatted,
            "NamespaceLost" => life.has_lost_its_namespace,
            "JobFailed" => life.jobs.values().any(|job| job.failed.is_some()),
            "JobLost" => life.jobs.values().any(|job| job.is_deleted),
            "WorkerLost" => life.pods.values().any(|pod| pod.is_lost),
            // The namespace may begin to go between a pass's look at it and a create.
            "StartDeadline" => {
                self.ledger.was_held_up(uid, now, self.skew().0) || life.has_lost_its_namespace
            }
            _ => false,
        };
        ensure!(is_true, "errored without a real failure: {reason}: {message}");
        Ok(())
    }

    fn clean_up(&mut self, uid: &str, change: &Change) -> Verdict {
        ensure!(self.case.cleans_up, "a test was deleted though clean-up is off");
        let due = self.ledger.lives[uid].final_at.map(|at| at + THRESHOLD);
        // One instance may date the end, and another count from it.
        let (ahead, behind) = self.skew();
        ensure!(
            due.is_some_and(|due| due <= time_of(change) + ahead + behind),
            "a test was deleted before {due:?}"
        );
        self.coverage.note("cleaned up");
        Ok(())
    }
}

fn has_run(life: &Life) -> Verdict {
    let wanted: usize = life.load().keys().map(|job| life.width(job)).sum();
    let have_run = life.pods.values().filter(|pod| !pod.is_worker && pod.has_run).count();
    ensure!(have_run >= wanted.max(1), "running, with {have_run} of {wanted} pods started");
    Ok(())
}

fn has_finished(life: &Life) -> Verdict {
    let complete = life.jobs.values().filter(|job| job.is_complete).count();
    ensure!(complete == life.job_count(), "finished, with {complete} Jobs complete");
    Ok(())
}
