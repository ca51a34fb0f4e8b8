//! Lines that are printed, by a program or with `println!`.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tracing::Level;

use super::{LogLine, with_sink};

/// A level that stands further into a line is part of its message.
const HEAD_BYTES: usize = 100;

/// Where the lines go that Rust code prints during a run.
#[derive(Clone, Debug)]
pub struct Printing {
    /// Runs that use clones of one setup share it.
    shows_the_next_run: Option<Arc<AtomicBool>>,
}

impl Printing {
    /// Every run prints as any other code does.
    pub const SHOWN: Self = Self { shows_the_next_run: None };

    /// The lines go to each run's own log. With `but_the_first`, one run prints them.
    pub fn kept(but_the_first: bool) -> Self {
        Self { shows_the_next_run: Some(Arc::new(but_the_first.into())) }
    }

    /// Decides for a run that starts now.
    pub(crate) fn is_kept(&self) -> bool {
        self.shows_the_next_run.as_ref().is_some_and(|it| !it.swap(false, Ordering::Relaxed))
    }
}

/// Keeps a line that one of a run's threads has printed. Only the run's own can read its clock.
pub(crate) fn keep_printed(text: String, lines: &Mutex<Vec<LogLine>>, last_known_time: Duration) {
    let mut line = Some(LogLine::printed(last_known_time, text));
    with_sink(|sink| {
        let at = sink.clock.elapsed();
        line.take().map(|line| sink.keep(sink.running(), LogLine { at, ..line }))
    });
    if let Some(line) = line {
        line.add_to(&mut lines.lock());
    }
}

impl LogLine {
    pub(super) fn printed(at: Duration, text: String) -> Self {
        Self {
            is_output: true,
            ..Self::new(at, level_named_in(&text).unwrap_or(Level::INFO), text)
        }
    }
}

fn level_named_in(text: &str) -> Option<Level> {
    if let Some((letter, _)) = klog(text) {
        return Some(letter);
    }
    let head = &text[..text.floor_char_boundary(HEAD_BYTES)];
    let words: Vec<_> = head.split(|it: char| !it.is_alphanumeric()).collect();
    let words: Vec<_> =
        std::iter::once("").chain(words.into_iter().filter(|it| !it.is_empty())).collect();
    words.array_windows().find_map(|[key, word]| {
        let is_label = ["level", "severity"].contains(key) || !word.contains(char::is_lowercase);
        match word.to_ascii_uppercase().as_str() {
            _ if !is_label => None,
            "TRACE" | "DEBUG" => Some(Level::DEBUG),
            "INFO" => Some(Level::INFO),
            "WARN" | "WARNING" => Some(Level::WARN),
            "ERROR" | "FATAL" | "CRITICAL" => Some(Level::ERROR),
            _ => None,
        }
    })
}

/// The level of a line such as `E0101 00:00:01.000000   7 main.go:12] text`, and what follows the
/// process id.
fn klog(text: &str) -> Option<(Level, &str)> {
    let (stamp, rest) = text.split_once(' ')?;
    let (letter, date) = stamp.split_at_checked(1)?;
    let level = match letter {
        _ if date.len() != 4 || date.parse::<u16>().is_err() => return None,
        "I" => Level::INFO,
        "W" => Level::WARN,
        "E" | "F" => Level::ERROR,
        _ => return None,
    };
    let (_time, rest) = rest.split_once(' ')?;
    Some((level, rest.trim_start().split_once(' ')?.1))
}

/// A printed line without the date and time that it begins with, since a story has its own.
pub(crate) fn without_its_time(text: &str) -> String {
    if let Some((level, rest)) = klog(text) {
        return format!("{level} {rest}");
    }
    let end = text.find(|it: char| !it.is_ascii_digit() && !"[]-/:.,+TZ \t".contains(it));
    let cut = text[..end.unwrap_or_default()].rfind([' ', '\t']).map_or(0, |space| space + 1);
    let (stamp, rest) = text.split_at(cut);
    let is_whole = stamp.matches('[').count() == stamp.matches(']').count();
    (if is_whole && stamp.matches(':').count() >= 2 { rest } else { text }).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_formats_give_their_level_and_lose_their_time() {
        let klog = "E0101 00:00:01.000000       7 main.go:12] no INFO";
        let kopf = "[2025-01-01 00:00:01,250] kopf.objects  [DEBUG   ] ERROR is gone";
        let json = r#"{"level":"warn","ts":"2025-01-01T00:00:01Z"}"#;
        for (text, level, shown) in [
            (klog, Some(Level::ERROR), "ERROR main.go:12] no INFO"),
            (kopf, Some(Level::DEBUG), "kopf.objects  [DEBUG   ] ERROR is gone"),
            ("2025-01-01T00:00:01Z\tINFO\tTaken", Some(Level::INFO), "INFO\tTaken"),
            ("2025/01/01 00:00:01 Taken", None, "Taken"),
            (
                "[2025-01-01T00:00:01Z WARN app] a",
                Some(Level::WARN),
                "[2025-01-01T00:00:01Z WARN app] a",
            ),
            (json, Some(Level::WARN), json),
            ("3 pods have no debug port", None, "3 pods have no debug port"),
            ("É0101 größe", None, "É0101 größe"),
            ("00:00:01", None, "00:00:01"),
            ("", None, ""),
        ] {
            assert_eq!((level_named_in(text), &*without_its_time(text)), (level, shown));
        }
    }
}
