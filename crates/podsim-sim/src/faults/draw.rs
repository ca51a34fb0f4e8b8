//! Which kinds of fault fit a site, and the form that each takes when it is drawn there.

use std::time::Duration;

use podsim_api::Stream;
use rand::RngExt;

use super::{CrashPoint, Effect, Fault, FaultKind, Occasion, PodDeath, Site, Verb};

/// A drawn stale view misses at most this many writes to its kind.
const MOST_MISSED_WRITES: u32 = 10;

// Of each list, the last two are what a fault at its hardest takes.
const LATENCIES_MS: [u64; 5] = [10, 100, 1_000, 5_000, 20_000];
const LAGS_MS: [u64; 5] = [50, 1_000, 5_000, 30_000, 120_000];
const DOWNTIMES_MS: [u64; 6] = [0, 0, 1_000, 10_000, 60_000, 120_000];
const OVERLAPS_MS: [u64; 3] = [1_000, 10_000, 60_000];
const RESTARTS_MS: [u64; 3] = [1_000, 5_000, 30_000];
/// Shorter than a lease of the usual 15 s, and longer.
const PAUSES_MS: [u64; 3] = [2_000, 20_000, 60_000];
const SKEWS_MS: [u64; 3] = [1_000, 10_000, 60_000];
const SLOWNESS_MS: [u64; 3] = [200, 3_000, 30_000];
const LIFETIMES_MS: [u64; 4] = [0, 1_000, 5_000, 30_000];
/// Too short to be noticed, long enough for NotReady, and long enough for evictions.
const OUTAGES_MS: [u64; 3] = [20_000, 120_000, 480_000];

/// Which of a kind's forms to draw from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Force {
    Any,
    /// Those that a client does not get over by itself, and the long delays.
    Hardest,
    /// An error that is a conflict, where one can be.
    Conflict,
    /// This death of a pod, soon enough to come before its own end.
    Death(PodDeath),
}

const DEATHS: [PodDeath; 3] = [PodDeath::Delete, PodDeath::Force, PodDeath::Process];

/// The forms of a kind that differ so much that a search has to try each.
pub(super) fn forms(kind: FaultKind, can_conflict: bool) -> Vec<Force> {
    match kind {
        FaultKind::Error if can_conflict => vec![Force::Hardest, Force::Conflict],
        FaultKind::KillPod => DEATHS.map(Force::Death).into(),
        _ => vec![Force::Hardest],
    }
}

/// The kinds of fault that a seed can draw at a site: those that break controllers most often
/// there, and the others.
pub(super) fn kinds_at(occasion: Occasion, verb: Verb) -> [&'static [FaultKind]; 2] {
    use FaultKind::*;
    match occasion {
        Occasion::Message => {
            [&[Error, Crash, LostAnswer], &[Latency, SlowAnswer, SecondInstance, Pause]]
        }
        Occasion::Request { .. } if verb.is_write() => [
            &[Error, Crash, LostAnswer, LateWrite],
            &[Latency, SlowAnswer, SecondInstance, Pause, ServerRestart],
        ],
        Occasion::Request { .. } => [
            &[],
            &[Error, LostAnswer, Latency, SlowAnswer, Crash, SecondInstance, Pause, ServerRestart],
        ],
        Occasion::StaleableRead { .. } => [&[StaleRead], &[]],
        Occasion::Event => [&[Lag, DropWatch], &[Crash]],
        Occasion::InstanceStarts => [&[], &[ClockSkew]],
        Occasion::Reaction(_) => [&[], &[SlowComponent]],
        Occasion::PodStarts => [&[KillPod], &[]],
        Occasion::NodeRunsPod => [&[], &[KillNode]],
    }
}

/// A fault of this kind that a real cluster could show at this site. A form that involves a second
/// kind, such as a crash, comes only if that is `allowed` too.
pub(super) fn effect(
    rng: &mut Stream,
    (kind, force): (FaultKind, Force),
    site: &Site<'_>,
    allowed: &[FaultKind],
) -> Option<Effect> {
    if !kinds_at(site.occasion, site.verb).iter().any(|kinds| kinds.contains(&kind)) {
        return None;
    }
    let is_hardest = force != Force::Any;
    let time = |rng: &mut Stream, choices: &[u64]| {
        Duration::from_millis(pick(rng, &choices[if is_hardest { choices.len() - 2 } else { 0 }..]))
    };
    let any_time = |rng: &mut Stream, choices: &[u64]| Duration::from_millis(pick(rng, choices));
    let mildly = |rng: &mut Stream, one_in: u32| !is_hardest && rng.random_ratio(1, one_in);
    let fault = match (kind, site.occasion) {
        (FaultKind::Error, _) if force == Force::Conflict => {
            site.has_precondition().then(|| Fault::error(409))?
        }
        (FaultKind::Error, _) if is_hardest => Fault::error(500),
        (FaultKind::Error, _) => {
            let conflict = if site.has_precondition() { 409 } else { 500 };
            Fault::error(pick(rng, &[429, 503, 500, 500, conflict, conflict]))
        }
        (FaultKind::Latency, _) if site.verb.is_write() && mildly(rng, 3) => {
            Fault::cancellable_latency(time(rng, &LATENCIES_MS))
        }
        (FaultKind::Latency, _) => Fault::latency(time(rng, &LATENCIES_MS)),
        (FaultKind::LostAnswer, _) if !site.verb.is_write() => Fault::lost_answer(),
        (FaultKind::LostAnswer, _) => {
            pick(rng, &[Fault::lost_answer, Fault::failed_answer, Fault::timed_out_answer])()
        }
        (FaultKind::LateWrite, _)
            if allowed.contains(&FaultKind::Crash) && rng.random_ratio(1, 3) =>
        {
            Fault::late_write_after_a_crash(any_time(rng, &LATENCIES_MS[1..]))
        }
        (FaultKind::LateWrite, _) => Fault::late_write(any_time(rng, &LATENCIES_MS[1..])),
        (FaultKind::SlowAnswer, _) => Fault::slow_answer(time(rng, &LATENCIES_MS)),
        (FaultKind::ServerRestart, _) => Fault::server_restart(time(rng, &RESTARTS_MS)),
        (FaultKind::Pause, _)
            if allowed.contains(&FaultKind::SecondInstance) && !mildly(rng, 3) =>
        {
            Fault::pause_and_replace(time(rng, &PAUSES_MS))
        }
        (FaultKind::Pause, _) => Fault::pause(time(rng, &PAUSES_MS)),
        (FaultKind::ClockSkew, _) => {
            pick(rng, &[Fault::clock_ahead, Fault::clock_behind])(time(rng, &SKEWS_MS))
        }
        (FaultKind::SlowComponent, Occasion::Reaction(name)) => {
            Fault::slow_component(name, time(rng, &SLOWNESS_MS))
        }
        (FaultKind::Lag, _) => Fault::lag(time(rng, &LAGS_MS)),
        (FaultKind::DropWatch, _) if mildly(rng, 4) => Fault::close_watch(),
        (FaultKind::DropWatch, _) => Fault::expire_watch(time(rng, &DOWNTIMES_MS)),
        (FaultKind::StaleRead, Occasion::StaleableRead { writes: writes @ 1.. }) => {
            Fault::stale_read_missing(rng.random_range(1..=writes.min(MOST_MISSED_WRITES)))
        }
        (FaultKind::Crash, Occasion::Event) => {
            Fault::crash(CrashPoint::OnEvent, time(rng, &DOWNTIMES_MS))
        }
        (FaultKind::Crash, _) => {
            let point = if mildly(rng, 3) { CrashPoint::Before } else { CrashPoint::After };
            Fault::crash(point, any_time(rng, &DOWNTIMES_MS))
        }
        (FaultKind::SecondInstance, _) => Fault::second_instance(time(rng, &OVERLAPS_MS)),
        (FaultKind::KillPod, _) => match force {
            Force::Death(death) => Fault::kill_pod(death, any_time(rng, &LIFETIMES_MS[..2])),
            _ => Fault::kill_pod(pick(rng, &DEATHS), any_time(rng, &LIFETIMES_MS)),
        },
        (FaultKind::KillNode, _) => {
            Fault::kill_node(time(rng, &OUTAGES_MS), any_time(rng, &LIFETIMES_MS))
        }
        _ => return None,
    };
    Some(fault.effect)
}

pub(super) fn pick<T: Copy>(rng: &mut Stream, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}
