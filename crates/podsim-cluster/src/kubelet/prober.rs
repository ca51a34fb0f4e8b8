//! One probe of one process: when it next runs, and what its results add up to.
//!
//! A probe ticks at a fixed period, but ticks that would change neither its verdict nor an Event
//! are skipped.

use std::time::Duration;

use k8s_openapi::{api::core::v1::Probe, jiff::Timestamp};

use super::process::Process;
use crate::{
    behavior::{ProbeKind, Span},
    frame::time,
};

/// After this many Events about a pod, its recorder lets one through in each interval.
const EVENT_BURST: i32 = 25;
const EVENT_INTERVAL: Duration = Duration::from_secs(300);

pub(super) struct Prober {
    pub kind: ProbeKind,
    pub verdict: Verdict,
    /// When it next runs.
    pub next: Option<Timestamp>,
    /// The ticks are this and every whole period later.
    first_tick: Timestamp,
    period: Duration,
    /// The end of the initial delay.
    not_before: Timestamp,
    success_threshold: i32,
    failure_threshold: i32,
    passed_last: bool,
    /// How many results in a row were as the last.
    streak: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Undecided,
    Passing,
    Failing,
}

impl Prober {
    pub fn new(kind: ProbeKind, probe: &Probe, started: Timestamp, first_tick: Timestamp) -> Self {
        let period = u64::try_from(probe.period_seconds.unwrap_or(10)).unwrap_or_default();
        Self {
            kind,
            verdict: match kind {
                ProbeKind::Startup => Verdict::Undecided,
                ProbeKind::Readiness => Verdict::Failing,
                ProbeKind::Liveness => Verdict::Passing,
            },
            next: None,
            first_tick,
            period: Duration::from_secs(period.max(1)),
            not_before: time::after_secs(started, probe.initial_delay_seconds.unwrap_or(0).into()),
            success_threshold: probe.success_threshold.unwrap_or(1),
            failure_threshold: probe.failure_threshold.unwrap_or(3),
            passed_last: true,
            streak: 0,
        }
    }

    /// Counts a result, and tells whether that changed the verdict.
    pub fn record(&mut self, passed: bool) -> bool {
        self.streak = if passed == self.passed_last { self.streak.saturating_add(1) } else { 1 };
        self.passed_last = passed;
        let (verdict, threshold) = if passed {
            (Verdict::Passing, self.success_threshold)
        } else {
            (Verdict::Failing, self.failure_threshold)
        };
        self.streak >= threshold && std::mem::replace(&mut self.verdict, verdict) != verdict
    }

    /// Sets `next` to the first tick after `now` that can tell something new.
    pub fn schedule(&mut self, failures: &[Window], now: Timestamp) {
        let soonest = time::after(now, Duration::from_nanos(1)).max(self.not_before);
        self.next = match (self.kind, self.verdict) {
            (ProbeKind::Startup, Verdict::Passing | Verdict::Failing)
            | (ProbeKind::Liveness, Verdict::Failing) => None,
            (_, Verdict::Passing) if self.passed_last => self.first_failure(failures, soonest),
            (_, Verdict::Failing) if !self.passed_last && self.streak >= EVENT_BURST => {
                let reminder = self.tick_from(time::after(now, EVENT_INTERVAL));
                self.first_success(failures, soonest).into_iter().chain(reminder).min()
            }
            _ => self.tick_from(soonest),
        };
    }

    fn first_failure(&self, failures: &[Window], from: Timestamp) -> Option<Timestamp> {
        let within = |window: &Window| {
            self.tick_from(window.from.max(from)).filter(|tick| window.has(*tick))
        };
        failures.iter().filter_map(within).min()
    }

    fn first_success(&self, failures: &[Window], from: Timestamp) -> Option<Timestamp> {
        let mut tick = self.tick_from(from)?;
        while let Some(window) = failures.iter().find(|window| window.has(tick)) {
            tick = self.tick_from(window.until?)?;
        }
        Some(tick)
    }

    /// Adds a run between the ticks, unless the initial delay still holds then.
    pub fn prompt(&mut self, at: Timestamp) {
        if at >= self.not_before && self.next.is_none_or(|next| at < next) {
            self.next = Some(at);
        }
    }

    pub fn tick_from(&self, time: Timestamp) -> Option<Timestamp> {
        let elapsed =
            u128::try_from(time.duration_since(self.first_tick).as_nanos()).unwrap_or_default();
        let offset = i128::try_from(elapsed.next_multiple_of(self.period.as_nanos())).ok()?;
        Timestamp::from_nanosecond(self.first_tick.as_nanosecond() + offset).ok()
    }
}

/// A [`Span`] of one process, on the calendar.
#[derive(Clone, Copy)]
pub(super) struct Window {
    from: Timestamp,
    until: Option<Timestamp>,
}

impl Window {
    pub fn since(from: Timestamp) -> Self {
        Self { from, until: None }
    }

    pub fn has(self, time: Timestamp) -> bool {
        self.from <= time && self.until.is_none_or(|until| time < until)
    }

    /// When the process's run fails this probe.
    pub fn failures(process: &Process, kind: ProbeKind) -> impl Iterator<Item = Self> {
        let failing = &process.run.failing;
        let spans = match kind {
            ProbeKind::Startup => &failing.startup,
            ProbeKind::Readiness => &failing.readiness,
            ProbeKind::Liveness => &failing.liveness,
        };
        let warming_up = Span { from: Duration::ZERO, until: Some(process.run.ready_after) };
        spans.iter().copied().chain([warming_up]).map(|span| Self {
            from: time::after(process.started, span.from),
            until: span.until.map(|until| time::after(process.started, until)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Timestamp {
        time::after_secs(Timestamp::UNIX_EPOCH, seconds)
    }

    /// The seconds at which a probe with a period of 10 s runs.
    fn runs(kind: ProbeKind, failing: &[(i64, i64)]) -> Vec<i64> {
        let window =
            |(from, until): &(i64, i64)| Window { from: at(*from), until: Some(at(*until)) };
        let failures: Vec<_> = failing.iter().map(window).collect();
        let mut prober = Prober::new(kind, &Probe::default(), at(1), at(0));
        prober.schedule(&failures, at(1));
        std::iter::from_fn(|| {
            let now = prober.next?;
            prober.record(!failures.iter().any(|window| window.has(now)));
            prober.schedule(&failures, now);
            Some(now.as_second())
        })
        .collect()
    }

    #[test]
    fn a_probe_runs_only_while_its_verdict_is_in_doubt() {
        let runs = |failing| runs(ProbeKind::Liveness, failing);
        assert_eq!(runs(&[]), [0; 0]);
        assert_eq!(runs(&[(31, 39)]), [0; 0], "it fails between two ticks");
        assert_eq!(runs(&[(3600, 3615)]), [3600, 3610, 3620]);
        assert_eq!(runs(&[(25, 35), (55, 900)]), [30, 40, 60, 70, 80], "three in a row decide");
    }

    #[test]
    fn a_probe_that_keeps_failing_slows_down_but_does_not_miss_the_recovery() {
        let runs = runs(ProbeKind::Readiness, &[(0, 600), (595, 1003)]);
        assert_eq!(runs[23..], [240, 250, 550, 850, 1010]);
    }
}
