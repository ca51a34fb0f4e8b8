//! Cuts a program's output into lines for the run's logs.

use podsim_sim::Pod;

const LONGEST_LINE_BYTES: usize = 4096;

/// Prints what is left of a line when it is dropped: a crash may come in the middle of one.
pub(crate) struct Lines<'a> {
    pod: &'a Pod,
    line: Vec<u8>,
}

impl<'a> Lines<'a> {
    pub fn of(pod: &'a Pod) -> Self {
        Self { pod, line: Vec::new() }
    }

    pub fn add(&mut self, output: &[u8]) {
        let pieces = output.split_inclusive(|byte| *byte == b'\n');
        for piece in pieces.flat_map(|piece| piece.chunks(LONGEST_LINE_BYTES)) {
            self.line.extend(piece);
            if piece.ends_with(b"\n") || self.line.len() >= LONGEST_LINE_BYTES {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if !line.trim_ascii().is_empty() {
            self.pod.print(String::from_utf8_lossy(line.trim_ascii_end()).into_owned());
        }
    }
}

impl Drop for Lines<'_> {
    fn drop(&mut self) {
        self.end_line();
    }
}
