//! Leaves out the containers' logs that `kubectl cluster-info dump` prints between its lists.
//!
//! kubectl copies a log as it is, between two lines that name the container. So a log may hold any
//! bytes, even such lines, and may lack its last line end.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::ops::ControlFlow;

const START: &[u8] = b"==== START logs for ";
const END: &[u8] = b"==== END logs for ";

/// A longer line is taken in several parts. No marker is that long.
const PART_BYTES: usize = 8 << 10;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Read(#[from] io::Error),
    #[error(
        "the log that starts here has no end, so the dump is cut short; \
         take it again, with `--output-directory` if that does not help"
    )]
    Unended,
}

/// As a reader, it ends where a log starts.
pub(super) struct Sections<R> {
    source: R,
    bytes_read: u64,
    /// The parts of lines that are read and not yet passed on. An empty one is the end.
    ahead: VecDeque<Vec<u8>>,
    starts_line: bool,
    lines_above: u32,
}

impl<R: BufRead> Sections<R> {
    pub fn new(source: R) -> Self {
        Self { source, bytes_read: 0, ahead: VecDeque::new(), starts_line: true, lines_above: 0 }
    }

    pub fn lines_above(&self) -> u32 {
        self.lines_above
    }

    /// Goes from the end of one section to the start of the next, if there is one.
    pub fn skip_log(&mut self) -> Result<ControlFlow<()>, Error> {
        let first = self.take()?;
        let start = first.trim_ascii_end();
        let Some(container) = start.strip_prefix(START) else { return Ok(ControlFlow::Break(())) };
        let end = [END, container].concat();
        // A container that printed a dump has its own markers in its log.
        let (mut has_dump, mut depth) = (false, 0_usize);
        let mut line = Vec::new();
        loop {
            let part = self.take()?;
            line.drain(..line.len().saturating_sub(PART_BYTES));
            line.extend(&part);
            if !self.starts_line && !part.is_empty() {
                continue;
            }
            let text = line.trim_ascii();
            has_dump |= text == br#""kind": "PodList","# || text == b"kind: PodList";
            if has_dump && text == start {
                depth += 1;
            } else if text.ends_with(&end) && depth > 0 {
                depth -= 1;
            } else if text.ends_with(&end) && self.dump_goes_on()? {
                return Ok(ControlFlow::Continue(()));
            }
            if part.is_empty() {
                return Err(Error::Unended);
            }
            line.clear();
        }
    }

    /// After a log comes another log, a list, or nothing.
    fn dump_goes_on(&mut self) -> io::Result<bool> {
        while matches!(self.peek(0)?, b"\n" | b"\r\n") {
            self.take()?;
        }
        let next = self.peek(0)?;
        if next.is_empty() || is_start(next) {
            return Ok(true);
        }
        if ![&b"{"[..], b"---", b"apiVersion:"].iter().any(|opening| next.starts_with(opening)) {
            return Ok(false);
        }
        for index in 0..3 {
            let line = String::from_utf8_lossy(self.peek(index)?);
            if line.starts_with("items:") || line.contains("\"items\":") || line.contains("List\",")
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn peek(&mut self, index: usize) -> io::Result<&[u8]> {
        while self.ahead.len() <= index {
            let mut part = Vec::new();
            (&mut self.source).take(PART_BYTES as u64).read_until(b'\n', &mut part)?;
            self.bytes_read += part.len() as u64;
            super::check_size(self.bytes_read)?;
            self.ahead.push_back(part);
        }
        Ok(&self.ahead[index])
    }

    fn take(&mut self) -> io::Result<Vec<u8>> {
        self.peek(0)?;
        let part = self.ahead.pop_front().unwrap_or_default();
        self.pass(&part);
        Ok(part)
    }

    fn pass(&mut self, part: &[u8]) {
        self.starts_line = part.ends_with(b"\n");
        self.lines_above = self.lines_above.saturating_add(self.starts_line.into());
    }
}

fn is_start(line: &[u8]) -> bool {
    line.starts_with(START) && line.trim_ascii_end().ends_with(b" ====")
}

impl<R: BufRead> Read for Sections<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let starts_line = self.starts_line;
        let next = self.peek(0)?;
        if next.is_empty() || buffer.is_empty() || (starts_line && is_start(next)) {
            return Ok(0);
        }
        let count = next.len().min(buffer.len());
        let (part, rest) = next.split_at(count);
        buffer[..count].copy_from_slice(part);
        match rest.to_vec() {
            rest if rest.is_empty() => _ = self.ahead.pop_front(),
            rest => self.ahead[0] = rest,
        }
        self.pass(&buffer[..count]);
        Ok(count)
    }
}
