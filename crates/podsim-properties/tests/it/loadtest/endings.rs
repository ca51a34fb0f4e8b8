//! What must have come to pass once faults have stopped and the controller is at rest.

use std::time::Duration;

use super::{
    Coverage,
    case::{Case, Story, THRESHOLD, USUAL_LENGTH, Weather},
    ledger::{Ledger, Life},
    play::{Milestones, Sent},
};
use crate::support::{Verdict, ensure};

/// Two passes without faults: one that was under way, and the next.
const AT_ONCE: Duration = Duration::from_millis(50);
/// The back-off of a watch or of a pass, after the last fault.
const RECOVERY: Duration = Duration::from_secs(70);

pub fn judge(
    case: &Case,
    ledger: &Ledger,
    milestones: &Milestones,
    sent: &[Sent],
    coverage: &mut Coverage,
) -> Verdict {
    let write = sent[milestones.sent_before_rest..].iter().find(|it| it.is_write);
    ensure!(write.is_none(), "at rest it wrote to {}", write.unwrap().path);
    for (uid, life) in &ledger.lives {
        let is_replaced = life.is_gone && life.final_at.is_none();
        if !is_replaced {
            ends_in_time(case, life, milestones)?;
            note_ending(case, life, coverage);
        }
        ensure!(life.pods.values().all(|pod| !pod.is_going), "a pod of {} runs on", life.name);
        if case.cleans_up || life.is_gone {
            let left = ledger.existing.values().find(|it| ledger.origin(it).as_ref() == Some(uid));
            ensure!(left.is_none(), "{} {} is left", left.unwrap().kind(), left.unwrap().meta.name);
        } else {
            coverage.note("kept for ever");
        }
    }
    Ok(())
}

fn ends_in_time(case: &Case, life: &Life, milestones: &Milestones) -> Verdict {
    let Some(end) = life.final_at else { return Err(format!("test {} never ended", life.name)) };
    let is_calm = case.weather == Weather::Calm;
    if let Some((failed_at, _)) = life.jobs.values().filter_map(|job| job.failed).min() {
        let due =
            if is_calm { failed_at + AT_ONCE } else { failed_at.max(milestones.peace) + RECOVERY };
        ensure!(end <= due, "a Job failed at {failed_at:?}, and its test went on until {end:?}");
    }
    let is_sound = matches!(life.test.story, Story::Succeeds | Story::PullFailsOnce);
    if is_calm && is_sound && !life.is_disturbed && !life.has_namesake {
        ensure!(life.status["phase"] == "finished", "sound test {} did not finish", life.name);
        ensure!(
            end <= life.created_at + USUAL_LENGTH,
            "test {} was held up until {end:?}",
            life.name
        );
    }
    Ok(())
}

fn note_ending(case: &Case, life: &Life, coverage: &mut Coverage) {
    let jobs = || life.jobs.values();
    match life.status["reason"].as_str() {
        Some(reason) => coverage.note(&format!("errored: {reason}")),
        None => {
            coverage.note(&format!("finished: {}", life.test.type_));
            let has_failed_a_pull = life.pods.values().any(|pod| pod.has_failed_a_pull);
            coverage.note_if(has_failed_a_pull, "finished after a failed pull");
            let is_stuck = |story| matches!(story, Story::PullAlwaysFails | Story::WrongSpec);
            let is_beside_one = case.tests.iter().any(|test| is_stuck(test.story));
            coverage.note_if(is_beside_one, "finished beside a stuck test");
        }
    }
    let was_lost = life.status["reason"] == "JobLost" && jobs().any(|job| job.pods_made > 0);
    coverage.note_if(was_lost, "a Job deleted after its release");
    if let Some((failed_at, _)) = jobs().filter_map(|job| job.failed).min() {
        let was_stopped =
            jobs().any(|job| job.failed.is_none() && !job.is_complete && job.pods_made > 0);
        coverage.note_if(was_stopped, "a Job failed beside a running one");
        let is_old = case.cleans_up && failed_at > life.created_at + THRESHOLD;
        coverage.note_if(is_old, "a Job failed after longer than the threshold");
    }
}
