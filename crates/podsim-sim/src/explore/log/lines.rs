//! Words a line for each thing in a run that a reader may want to know.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use podsim_api::{Change, ChangeKind, ResourceId};
use podsim_kube::duration;
use tracing::Level;

use crate::{
    CallRecord, Entry, Life, LogLine, Report, controllers,
    faults::Verb,
    logs::{self, OBJECT_FIELD, SpanField},
    wording::{self, clipped},
};

const LONGEST_TEXT: usize = 240;
const LONGEST_FIELD: usize = 60;
const LONGEST_FIELDS: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sort {
    Fault,
    /// A write of the test or the scenario.
    Step,
    Write,
    Refusal(u16),
    Restart,
    Log(Level),
    Output(Level),
}

#[derive(Debug)]
pub(super) struct Line {
    pub at: Duration,
    pub sort: Sort,
    text: String,
    /// Lines of one sort repeat each other if this is equal.
    pub gist: String,
    /// How many lines it stands for.
    pub count: u64,
    /// When the first of those came, if this is the last.
    pub since: Option<Duration>,
}

impl Line {
    fn new(at: Duration, sort: Sort, text: String) -> Self {
        Self { at, sort, gist: text.clone(), text, count: 1, since: None }
    }

    pub fn is_output(&self) -> bool {
        matches!(self.sort, Sort::Output(_))
    }

    pub fn told(&self) -> String {
        let since = self.since.map(|since| format!(" since {}", duration::format(since)));
        match self.count {
            1 => self.text.clone(),
            count => format!("{} ({count} like it{})", self.text, since.unwrap_or_default()),
        }
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fault => f.write_str("FAULT"),
            Self::Step | Self::Write => f.write_str("write"),
            Self::Refusal(code) => write!(f, "{code}"),
            Self::Restart => f.write_str("start"),
            Self::Log(level) => write!(f, "{level}"),
            Self::Output(_) => f.write_str("says"),
        }
    }
}

/// Which replica each instance is, and which instance is the newest of its replica.
#[derive(Default)]
struct Instances<'a> {
    replicas: BTreeMap<(&'a str, u32), Option<u32>>,
    newest: BTreeMap<(&'a str, Option<u32>), u32>,
}

impl<'a> Instances<'a> {
    /// Says whether it takes the place of another.
    fn start(&mut self, Life { instance, replica, .. }: &'a Life) -> bool {
        self.replicas.insert((&instance.controller, instance.number), *replica);
        self.newest.insert((&instance.controller, *replica), instance.number).is_some()
    }

    fn name(&self, controller: &str, number: u32) -> String {
        let replica = self.replicas.get(&(controller, number)).copied().flatten();
        let is_outgoing = self.newest.get(&(controller, replica)).is_some_and(|it| number < *it);
        format!("controller {controller}{}", which(replica, is_outgoing))
    }
}

/// Tells an instance from the others of its controller.
fn which(replica: Option<u32>, is_outgoing: bool) -> String {
    match (replica, is_outgoing) {
        (None, false) => String::new(),
        (None, true) => " (old instance)".to_owned(),
        (Some(replica), false) => format!(" (replica {replica})"),
        (Some(replica), true) => format!(" (old instance of replica {replica})"),
    }
}

pub(super) fn of_history(report: &Report<()>) -> Vec<Line> {
    let mut instances = Instances::default();
    let lines = report.history.iter().filter_map(|entry| {
        let mut line = match entry {
            Entry::Fault(strike) => Line::new(strike.at, Sort::Fault, strike.to_string()),
            Entry::Started(life) if instances.start(life) => {
                let who = instances.name(&life.instance.controller, life.instance.number);
                Line::new(life.at, Sort::Restart, format!("{who} has a new instance"))
            }
            Entry::Write(change) => {
                write(change, change.at.duration_since(report.start).unsigned_abs(), &instances)?
            }
            Entry::Request(call) if is_refusal(call) => {
                let who = instances.name(&call.instance.controller, call.instance.number);
                let mut text = format!("{who} could not {}", call.request);
                text.extend(call.message.iter().flat_map(|message| [": ", message]));
                Line {
                    gist: logs::gist(&text),
                    ..Line::new(call.at, Sort::Refusal(call.code), text)
                }
            }
            _ => return None,
        };
        line.text = one_line(&report.secrets.hide(&line.text), LONGEST_TEXT);
        Some(line)
    });
    lines.collect()
}

/// The cluster's own components are left out, and so is the renewal of a Lease.
fn write(change: &Change, at: Duration, instances: &Instances<'_>) -> Option<Line> {
    let (sort, who) = match (controllers::author(change), &*change.writer) {
        (Some(author), _) => (Sort::Write, instances.name(author, change.instance)),
        (None, writer @ ("test" | "scenario")) => (Sort::Step, writer.to_owned()),
        (None, writer @ "fault") => (Sort::Write, writer.to_owned()),
        _ => return None,
    };
    let resource = &change.object.resource;
    let (deed, details) = if *resource == ResourceId::LEASES {
        (wording::handover(change)?, String::new())
    } else if *resource == ResourceId::EVENTS && change.kind != ChangeKind::Deleted {
        wording::announcement(&change.object)
    } else {
        (wording::deed(change), wording::new_values(change))
    };
    let mut line = Line::new(at, sort, format!("{who} {deed}"));
    line.text += &details;
    Some(line)
}

/// To look for an object, or to make sure that it is gone, is to expect a 404.
fn is_refusal(call: &CallRecord) -> bool {
    call.code >= 400 && !matches!((call.verb, call.code), (Some(Verb::Get | Verb::Delete), 404))
}

pub(super) fn of_logs<T>(report: &Report<T>) -> Vec<Line> {
    let fields = report.logs.iter().flat_map(|log| &log.fields);
    let reconciled = fields.filter(|it| it.name == OBJECT_FIELD).map(|it| &it.value);
    let has_several_objects = reconciled.collect::<BTreeSet<_>>().len() > 1;
    let is_shown = |field: &&SpanField| {
        field.level <= report.log_level && (field.name != OBJECT_FIELD || has_several_objects)
    };
    let line = |log: &LogLine| {
        let (sort, message) = match log.is_output {
            true => (Sort::Output(log.level), logs::without_its_time(&log.text)),
            false => (Sort::Log(log.level), log.text.clone()),
        };
        let which = which(log.replica, log.is_outgoing);
        let who: String = log.controller.iter().flat_map(|name| [name, &*which, ": "]).collect();
        let field = |it: &SpanField| format!(" {}={}", it.name, one_line(&it.value, LONGEST_FIELD));
        let fields: String = log.fields.iter().filter(is_shown).map(field).collect();
        let (gist, message) = (logs::gist(&message), one_line(&message, LONGEST_TEXT));
        let text = format!("{who}{message}{}", clipped(&fields, LONGEST_FIELDS));
        Line { at: log.at, sort, text, gist: who + &gist, count: log.count, since: None }
    };
    let is_told = |log: &&LogLine| log.level <= report.log_level && !log.text.trim().is_empty();
    report.logs.iter().filter(is_told).map(line).collect()
}

/// Secrets have to be hidden first, since a part of a value is not recognised.
fn one_line(text: &str, length: usize) -> String {
    clipped(&text.split_whitespace().collect::<Vec<_>>().join(" "), length)
}
