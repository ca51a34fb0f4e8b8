//! The characters on their way to the YAML parser, which knows only the line breaks of YAML 1.2.
//!
//! It is shown a line feed for each of the [`OLD_BREAKS`]. Places and texts are then put right.

use std::collections::VecDeque;
use std::io::{BufRead, ErrorKind};
use std::ops::Range;

use granit_parser::{ScalarStyle, Span};

use super::{Cause, Error, Place};

/// Line breaks to YAML 1.1, and so to kubectl. In a text the first becomes a line feed, and the
/// other two stay as they are.
const OLD_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

const ALL_BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// An index counts characters from the start of the tape, as the parser does.
pub(super) struct Tape<'a> {
    source: &'a mut dyn BufRead,
    origin: Place,
    line: String,
    lines_read: u32,
    /// The characters from the index `first` on.
    recent: VecDeque<char>,
    first: usize,
    next: usize,
    old_breaks: Vec<OldBreak>,
    /// The index and the line of the last no-break space.
    no_break_space: Option<(usize, u32)>,
    failure: Option<Error>,
}

struct OldBreak {
    index: usize,
    /// In the line as an editor shows it.
    column: usize,
}

impl Iterator for Tape<'_> {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        if self.next == self.first + self.recent.len() && self.failure.is_none() {
            self.failure = self.read_line().err();
        }
        let character = *self.recent.get(self.next - self.first)?;
        self.next += 1;
        Some(if OLD_BREAKS.contains(&character) { '\n' } else { character })
    }
}

impl<'a> Tape<'a> {
    pub fn new(source: &'a mut dyn BufRead, origin: Place) -> Self {
        Self {
            source,
            origin,
            line: String::new(),
            lines_read: 0,
            recent: VecDeque::new(),
            first: 0,
            next: 0,
            old_breaks: Vec::new(),
            no_break_space: None,
            failure: None,
        }
    }

    fn read_line(&mut self) -> Result<(), Error> {
        let line = self.origin.line.saturating_add(self.lines_read);
        let here = |cause| Error { place: Place { line, ..Place::START }, cause };
        self.line.clear();
        match self.source.read_line(&mut self.line) {
            // UTF-16 without its mark passes for UTF-8 that is full of zeros.
            Ok(_) if !self.line.contains('\0') => {}
            Err(error) if error.kind() != ErrorKind::InvalidData => return Err(here(error.into())),
            _ => return Err(here(Cause::Encoding("UTF-8"))),
        }
        self.lines_read = self.lines_read.saturating_add(1);
        self.recent.extend(self.line.chars());
        if !self.line.is_ascii() {
            for (offset, character) in self.line.chars().enumerate() {
                let index = self.next + offset;
                if OLD_BREAKS.contains(&character) {
                    self.old_breaks.push(OldBreak { index, column: offset + 1 });
                } else if character == '\u{a0}' {
                    self.no_break_space = Some((index, line));
                }
            }
        }
        Ok(())
    }

    /// Fails if the source did, which the parser takes for the end.
    pub fn check(&mut self) -> Result<(), Error> {
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn forget_before(&mut self, index: usize) {
        let count = index.min(self.next).saturating_sub(self.first);
        self.recent.drain(..count);
        self.first += count;
    }

    /// One that is near enough to be the cause of a mistake here.
    pub fn line_with_no_break_space(&self) -> Option<u32> {
        const NEAR: usize = 4096;
        self.no_break_space.filter(|(index, _)| index + NEAR > self.first).map(|(_, line)| line)
    }

    pub fn place(&self, span: Span) -> Place {
        let narrow = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        let start = span.start;
        let passed = self.old_breaks_before(start.index());
        let line = start.line().saturating_sub(1 + passed.len());
        let last = passed.last().filter(|last| last.index + 1 + start.col() == start.index());
        let column = start.col() + last.map_or(0, |last| last.column);
        Place {
            line: narrow(line).saturating_add(self.origin.line),
            column: narrow(column).saturating_add(if line == 0 { self.origin.column } else { 1 }),
            width: narrow(span.end.index().saturating_sub(start.index())),
        }
    }

    fn old_breaks_before(&self, index: usize) -> &[OldBreak] {
        &self.old_breaks[..self.old_breaks.partition_point(|it| it.index < index)]
    }

    /// What kubectl makes of the scalar at `span`, which the parser read as `text`.
    pub fn with_its_breaks(&self, text: String, style: ScalarStyle, span: Span) -> String {
        let (start, end) = (span.start.index(), span.end.index());
        let has_one_from =
            |from| self.old_breaks_before(end).last().is_some_and(|it| it.index >= from);
        match style {
            // The blank lines at the top of a block are not part of its span.
            ScalarStyle::Literal | ScalarStyle::Folded if has_one_from(self.first) => {
                self.block(&text, style, span)
            }
            // serde_yaml scans as kubectl does. The space keeps `---` from starting a document.
            _ if has_one_from(start) => {
                serde_yaml::from_str(&format!(" {}", self.written(start..end))).unwrap_or(text)
            }
            _ => text,
        }
    }

    fn written(&self, indices: Range<usize>) -> String {
        let offsets = indices.filter_map(|index| index.checked_sub(self.first));
        let text: String = offsets.filter_map(|offset| self.recent.get(offset)).collect();
        text.replace("\r\n", "\n").replace(['\r', '\u{85}'], "\n")
    }

    /// Reads a block again. `text` tells how many breaks it keeps at either end.
    fn block(&self, text: &str, style: ScalarStyle, span: Span) -> String {
        let (start, end) = (span.start.index(), span.end.index());
        let leading = text.len() - text.trim_start_matches('\n').len();
        let is_blank = leading == text.len();
        let above = self.written(self.first..if is_blank { end } else { start });
        let above: Vec<_> = above.matches(ALL_BREAKS).collect();
        let mut block = above[above.len().saturating_sub(leading)..].concat();
        if is_blank {
            return block;
        }
        let indent = span.start.col();
        let body = " ".repeat(indent) + &self.written(start..end);
        let (mut breaks, mut was_flush) = (String::new(), false);
        for line in body.split_inclusive(ALL_BREAKS) {
            let (content, line_end) = line.split_at(line.trim_end_matches(ALL_BREAKS).len());
            if let Some(content) = content.get(indent..).filter(|content| !content.is_empty()) {
                let is_flush = !content.starts_with([' ', '\t']);
                let folds = style == ScalarStyle::Folded && was_flush && is_flush;
                block += match breaks.strip_prefix('\n').filter(|_| folds) {
                    Some("") => " ",
                    Some(others) => others,
                    None => &breaks,
                };
                block += content;
                breaks.clear();
                was_flush = is_flush;
            }
            breaks += line_end;
        }
        block.extend(breaks.chars().take(text.len() - text.trim_end_matches('\n').len()));
        block
    }
}
