//! What led up to a failure, short enough to read.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use podsim_api::ResourceId;
use podsim_kube::{duration, printable};

use crate::{Entry, Life, Report, controllers, wording};

/// A story shows this many of its last lines, and as many earlier faults.
const MOST_LINES: usize = 40;
/// A program's output is counted apart, or a talkative one would push the writes out.
const MOST_OUTPUT: usize = 20;
/// A retry loop would push its own cause out of the story, so only its ends are shown.
const LOOP_ENDS: usize = 3;
const SHORTEST_LOOP: usize = 12;
const FAULT: &str = "FAULT";
const OUTPUT: &str = "says";

/// What led up to a failure, a line for each fault, write and log message.
#[derive(Debug)]
pub struct FailureLog(Vec<Line>);

#[derive(Clone, Debug)]
struct Line {
    at: Duration,
    tag: &'static str,
    text: String,
}

impl FailureLog {
    pub(super) fn of(report: &Report<()>, end: Duration) -> Self {
        let (mut replicas, mut newest_instances) = (BTreeMap::new(), BTreeMap::new());
        let writes = report.history.iter().filter_map(|entry| {
            if let Entry::Started(Life { instance, replica, .. }) = entry {
                replicas.insert((&*instance.controller, instance.number), *replica);
                newest_instances.insert((&*instance.controller, *replica), instance.number);
            }
            let Entry::Write(change) = entry else { return None };
            let is_under_test = controllers::author(change).is_some();
            let is_news = is_under_test || ["test", "scenario", "fault"].contains(&&*change.writer);
            let at = change.at.duration_since(report.start).unsigned_abs();
            (is_news && change.object.resource != ResourceId::LEASES).then(|| {
                let author = controllers::author(change).unwrap_or_default();
                let replica = replicas.get(&(author, change.instance)).copied().flatten();
                let newest = newest_instances.get(&(author, replica));
                let is_outgoing = newest.is_some_and(|newest| change.instance < *newest);
                let (who, age) = (wording::writer(change), which(replica, is_outgoing));
                Line { at, tag: "write", text: format!("{who}{age} {}", wording::deed(change)) }
            })
        });
        let faults = report.strikes.iter();
        let faults = faults.map(|it| Line { at: it.at, tag: FAULT, text: it.to_string() });
        let reconciled: BTreeSet<_> = report.logs.iter().flat_map(|log| &log.object).collect();
        let logs = report.logs.iter().map(|log| {
            let which = which(log.replica, log.is_outgoing);
            let who = log.controller.iter().flat_map(|name| [name.as_str(), &which, ": "]);
            let object = log.object.iter().filter(|_| reconciled.len() > 1);
            let object = object.flat_map(|object| [" object.ref=", object]);
            let text = who.chain([log.text.as_str()]).chain(object).collect();
            Line { at: log.at, tag: if log.is_output { OUTPUT } else { log.level.as_str() }, text }
        });
        // A request takes a millisecond, so what is logged at the instant of a write follows it.
        let mut lines: Vec<_> = writes.chain(faults).chain(logs).collect();
        lines.retain(|line| line.at <= end);
        lines.sort_by_key(|line| line.at);
        Self(if lines.len() > MOST_LINES { fold_loops(&lines) } else { lines })
    }
}

/// Tells an instance from the others of its controller.
pub(crate) fn which(replica: Option<u32>, is_outgoing: bool) -> String {
    match (replica, is_outgoing) {
        (None, false) => String::new(),
        (None, true) => " (old instance)".to_owned(),
        (Some(replica), false) => format!(" (replica {replica})"),
        (Some(replica), true) => format!(" (old instance of replica {replica})"),
    }
}

/// Leaves out the middle of each long stretch that says nothing new.
fn fold_loops(lines: &[Line]) -> Vec<Line> {
    let has_few_faults = lines.iter().filter(|line| line.tag == FAULT).count() <= MOST_LINES;
    let mut seen = BTreeSet::new();
    let marked = lines.iter().map(|line| {
        // A program's lines mostly begin with the time.
        let gist = line.text.replace(|it: char| line.tag == OUTPUT && it.is_ascii_digit(), "");
        let is_new = seen.insert((line.tag, gist)) || (line.tag == FAULT && has_few_faults);
        (line, is_new)
    });
    let marked: Vec<_> = marked.collect();
    let mut folded = Vec::new();
    for stretch in marked.chunk_by(|(_, one), (_, next)| !one && !next) {
        let mut stretch: Vec<_> = stretch.iter().map(|(line, _)| Line::clone(line)).collect();
        if stretch.len() >= SHORTEST_LOOP {
            let middle = LOOP_ENDS..stretch.len() - LOOP_ENDS;
            let text = format!("{} more lines that repeat earlier ones", middle.len());
            let gap = Line { at: stretch[LOOP_ENDS].at, tag: "…", text };
            stretch.splice(middle, [gap]);
        }
        folded.append(&mut stretch);
    }
    folded
}

impl fmt::Display for FailureLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.is_empty() {
            writeln!(f, "\nWhat happened:")?;
        }
        let first_of_the_last = |most: usize, is_output: bool| {
            let such =
                (0..self.0.len()).filter(|index| (self.0[*index].tag == OUTPUT) == is_output);
            such.rev().nth(most - 1).unwrap_or_default()
        };
        let recent = [first_of_the_last(MOST_LINES, false), first_of_the_last(MOST_OUTPUT, true)];
        let (mut early_faults, mut in_gap) = (0, false);
        for (index, Line { at, tag, text }) in self.0.iter().enumerate() {
            early_faults += usize::from(*tag == FAULT);
            let is_recent = index >= recent[usize::from(*tag == OUTPUT)];
            let is_shown = is_recent || (*tag == FAULT && early_faults <= MOST_LINES);
            if is_shown {
                let text = printable(text);
                let cut = text.floor_char_boundary(240);
                let more = if cut < text.len() { "…" } else { "" };
                writeln!(f, "  {:>10}  {tag:<5}  {}{more}", duration::format(*at), &text[..cut])?;
            } else if !in_gap {
                writeln!(f, "  {:>10}", "…")?;
            }
            in_gap = !is_shown;
        }
        Ok(())
    }
}
