//! When a dump was taken. It does not say, but that was no sooner than all that it tells of.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use podsim_kube::Clock;
use serde::Serialize;
use serde_json::Value;

use super::Item;
use crate::terminal;

/// How far a cluster's clocks may be ahead of this machine's.
const SKEW: SignedDuration = SignedDuration::from_mins(1);

/// The fields that tell of the past, at any depth of a built-in kind's status.
const IN_STATUS: [&str; 10] = [
    "completionTime",
    "finishedAt",
    "lastHeartbeatTime",
    "lastProbeTime",
    "lastScaleTime",
    "lastScheduleTime",
    "lastTransitionTime",
    "lastUpdateTime",
    "startTime",
    "startedAt",
];

const IN_EVENT: [&str; 6] = [
    "/deprecatedFirstTimestamp",
    "/deprecatedLastTimestamp",
    "/eventTime",
    "/firstTimestamp",
    "/lastTimestamp",
    "/series/lastObservedTime",
];

/// The value of `--now`.
pub fn parse_now(text: &str) -> Result<Timestamp, &'static str> {
    if text == "now" {
        return Ok(Clock::wall().now());
    }
    text.parse().or(Err("write `now`, or the date, the time and the zone: 2026-03-01T09:30:00Z"))
}

/// The moment from which ages count.
#[derive(Clone, Copy, Serialize)]
pub struct AgesFrom {
    pub time: Timestamp,
    source: Source,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Source {
    Option,
    Dump,
    Clock,
}

impl AgesFrom {
    pub fn given_or_clock(given: Option<Timestamp>) -> Self {
        match given {
            Some(time) => Self { time, source: Source::Option },
            None => Self { time: Clock::wall().now(), source: Source::Clock },
        }
    }

    /// The latest at which the dump may have been taken, if that is not known to be `time`.
    pub fn latest(self) -> Option<Timestamp> {
        Some(Clock::wall().now()).filter(|now| self.source == Source::Dump && *now > self.time)
    }

    /// Tells the reader of a dump which time was chosen, unless they chose it.
    pub fn announce(self) {
        let source = match self.source {
            Source::Option => return,
            Source::Dump => "the newest time in the dump",
            Source::Clock => "the clock, as the dump does not show its time",
        };
        terminal::print(format!(
            "Ages count from {:.0}, {source}; --now sets another.\n",
            self.time
        ));
    }
}

/// The newest times of a dump.
pub struct Times {
    horizon: Timestamp,
    newest: Option<Timestamp>,
    /// Of those past the horizon. One node with a wrong clock would make every pod look stuck.
    newest_to_come: Option<Timestamp>,
    /// Whether it tells of anything but creations.
    shows_life: bool,
}

impl Times {
    pub(super) fn new() -> Self {
        let horizon = Clock::wall().now().checked_add(SKEW).unwrap_or(Timestamp::MAX);
        Self { horizon, newest: None, newest_to_come: None, shows_life: false }
    }

    pub(super) fn note(&mut self, item: &Item) {
        let (object, meta) = (&item.object, &item.object["metadata"]);
        self.keep_newest(time(&meta["creationTimestamp"]));
        self.add(deletion_asked_at(meta));
        items(&meta["managedFields"]).for_each(|entry| self.add(time(&entry["time"])));
        match item.type_() {
            ("" | "events.k8s.io", "Event") => {
                IN_EVENT.iter().for_each(|path| self.add(object.pointer(path).and_then(time)));
            }
            ("coordination.k8s.io", "Lease") => self.add(time(&object["spec"]["renewTime"])),
            // A custom resource may mean anything by a field's name.
            (group, _) if group.contains('.') => {}
            _ => {
                self.note_status(&object["status"]);
                items(&object["spec"]["taints"]).for_each(|it| self.add(time(&it["timeAdded"])));
            }
        }
    }

    fn note_status(&mut self, status: &Value) {
        items(status).for_each(|item| self.note_status(item));
        for (key, value) in status.as_object().into_iter().flatten() {
            match value {
                Value::String(_) if IN_STATUS.contains(&key.as_str()) => self.add(time(value)),
                _ => self.note_status(value),
            }
        }
    }

    fn add(&mut self, time: Option<Timestamp>) {
        self.shows_life |= time.is_some();
        self.keep_newest(time);
    }

    fn keep_newest(&mut self, time: Option<Timestamp>) {
        // A container that never ran has started at the epoch.
        let Some(time) = time.filter(|time| *time > Timestamp::UNIX_EPOCH) else { return };
        let newest = if time > self.horizon { &mut self.newest_to_come } else { &mut self.newest };
        *newest = Some(time).max(*newest);
    }

    /// As [`Self::ages_from`], for a policy. With only creations to go by, the newest pod would always
    /// be just born, and a policy that evicts by age would look harmless.
    pub fn ages_for_a_policy(&self, given: Option<Timestamp>) -> AgesFrom {
        if self.shows_life { self.ages_from(given) } else { AgesFrom::given_or_clock(given) }
    }

    pub fn ages_from(&self, given: Option<Timestamp>) -> AgesFrom {
        let (None, Some(time)) = (given, self.newest.or(self.newest_to_come)) else {
            return AgesFrom::given_or_clock(given);
        };
        if let Some(ahead) = self.newest_to_come.filter(|ahead| *ahead != time) {
            terminal::warning(&format!(
                "the dump has times up to {ahead:.0} that are ahead of the clock, and ages do not count from those; give --now if they are right"
            ));
        }
        AgesFrom { time, source: Source::Dump }
    }
}

/// `deletionTimestamp` is when the grace period will end.
fn deletion_asked_at(meta: &Value) -> Option<Timestamp> {
    let grace = meta["deletionGracePeriodSeconds"].as_i64().filter(|grace| *grace >= 0)?;
    time(&meta["deletionTimestamp"])?.checked_sub(SignedDuration::from_secs(grace)).ok()
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
