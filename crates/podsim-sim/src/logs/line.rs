//! A line of a run's log, and which lines a talkative run keeps.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc, time::Duration};

use tracing::Level;

use crate::Secrets;

const MOST_LINES: usize = 20_000;
/// When the log is full, this many of each sort of line stay, and then one in [`ONE_IN`].
const FIRST_OF_A_SORT: usize = 50;
const ONE_IN: usize = 4;

/// What the code under test has logged through `tracing` or `log`, or a line that it has printed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogLine {
    /// When, since the start of the run.
    pub at: Duration,
    /// Its level. A printed line has the one that it names, or else `INFO`.
    pub level: Level,
    /// The controller that logged it, where that is known.
    pub controller: Option<String>,
    /// Its message and fields.
    pub text: String,
    /// The fields of the spans around it, the outermost first.
    pub(crate) fields: Vec<SpanField>,
    pub(crate) is_output: bool,
    pub(crate) replica: Option<u32>,
    /// Whether the next instance of its controller had started.
    pub(crate) is_outgoing: bool,
    /// How many lines it stands for: itself, and those like it that the log had no room for.
    pub(crate) count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SpanField {
    pub name: &'static str,
    pub value: Arc<str>,
    pub level: Level,
}

impl LogLine {
    pub(super) fn new(at: Duration, level: Level, text: String) -> Self {
        let (controller, fields, is_output, replica, is_outgoing) = Default::default();
        Self { at, level, controller, text, fields, is_output, replica, is_outgoing, count: 1 }
    }

    pub(super) fn add_to(self, lines: &mut Vec<Self>) {
        if lines.len() >= MOST_LINES {
            make_room(lines);
        }
        lines.push(self);
    }

    pub(crate) fn hide(&mut self, secrets: &Secrets) {
        secrets.hide_in(&mut self.text);
        for field in &mut self.fields {
            if let Cow::Owned(hidden) = secrets.hide(&field.value) {
                field.value = hidden.into();
            }
        }
    }
}

/// What lines have in common that differ only in times, counters, ids and `key=value` fields.
pub(crate) fn gist(text: &str) -> String {
    // A field may hold an error, or the message itself.
    let keeps_fields = ["err", "msg=", "message="].iter().any(|word| text.contains(word));
    let message = text.split('=').next().filter(|it| !keeps_fields && it.contains(' '));
    let text = message.unwrap_or(text);
    let words = text.split(|it: char| !it.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty() && !word.contains(char::is_numeric));
    words.flat_map(|word| [word, " "]).collect()
}

/// Repeats go first, so that a timer cannot push out the one line that tells of the cause.
fn make_room(lines: &mut Vec<LogLine>) {
    let mut recent = lines.split_off(MOST_LINES * 3 / 4);
    let mut sorts = BTreeMap::<_, (usize, usize)>::new();
    for line in std::mem::take(lines) {
        let sort = (line.level, line.controller.clone(), gist(&line.text));
        let (seen, last_kept) = sorts.entry(sort).or_default();
        *seen += 1;
        if *seen <= FIRST_OF_A_SORT || seen.is_multiple_of(ONE_IN) {
            *last_kept = lines.len();
            lines.push(line);
        } else {
            lines[*last_kept].count += line.count;
        }
    }
    if lines.len() > MOST_LINES / 2 {
        lines.drain(MOST_LINES / 4..lines.len() - MOST_LINES / 4);
    }
    lines.append(&mut recent);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_of(texts: impl Iterator<Item = String>) -> Vec<LogLine> {
        let mut lines = Vec::new();
        texts.for_each(|text| LogLine::new(Duration::ZERO, Level::INFO, text).add_to(&mut lines));
        assert!(lines.len() <= MOST_LINES);
        lines
    }

    #[test]
    fn a_full_log_counts_its_repeats_and_keeps_what_was_said_once() {
        let text = |n| if n == 30_000 { "the cause".to_owned() } else { format!("tick {n}") };
        let lines = log_of((0..70_000).map(text));
        assert_eq!(lines.iter().map(|line| line.count).sum::<u64>(), 70_000);
        assert!(lines.iter().any(|line| line.text == "the cause"));
    }

    #[test]
    fn lines_are_alike_unless_their_message_or_their_error_differs() {
        for (one, other, is_alike) in [
            ("synced web-5d7f in 3ms", "synced web-77c in 12ms", true),
            ("is disabled name=jobs", "is disabled name=nodes", true),
            ("sync failed err=timeout", "sync failed err=forbidden", false),
            ("INFO at=1 msg=starting", "INFO at=2 msg=stopping", false),
            ("phase=Done", "phase=Failed", false),
        ] {
            assert_eq!(gist(one) == gist(other), is_alike, "{one}");
        }
    }

    #[test]
    fn a_log_without_repeats_keeps_its_ends() {
        let spelt = |n: u32| format!("{n:b}").replace('0', "o").replace('1', "i");
        let lines = log_of((0..30_000).map(spelt));
        assert_eq!([&lines[0].text, &lines[lines.len() - 1].text], [&spelt(0), &spelt(29_999)]);
    }
}
