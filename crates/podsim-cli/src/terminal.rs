//! All output goes through here: colour only on a terminal, and no panic on a closed pipe.
//!
//! Text from a file or a cluster passes through [`podsim_kube::printable`] before it is styled.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use podsim_kube::printable;
use serde::Serialize;

use crate::outcome::Outcome;

/// What went well.
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
/// What went wrong.
pub const BAD: Style = AnsiColor::Red.on_default().bold();
/// What deserves a look.
pub const NOTABLE: Style = AnsiColor::Yellow.on_default().bold();

/// What `--output` chooses.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Writes `text` and a line end to standard output.
///
/// If the reader has gone, the command carries on in silence, so its exit code stays true.
pub fn print(text: impl Display) {
    if let Err(cause) = writeln!(anstream::stdout().lock(), "{text}")
        && cause.kind() != ErrorKind::BrokenPipe
    {
        error(&format!("cannot write to standard output: {cause}"));
        std::process::exit(Outcome::WrongInput as i32);
    }
}

/// Writes JSON to standard output.
pub fn print_json(value: &impl Serialize) -> serde_json::Result<()> {
    json(value).map(print)
}

/// JSON that is also safe to show: JSON itself lets some control characters stand unescaped.
pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    let json = serde_json::to_string_pretty(value)?;
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        let mut buffer = [0; 4];
        let text = &*character.encode_utf8(&mut buffer);
        if printable(text) == text {
            safe.push(character);
        } else {
            safe.extend(text.encode_utf16().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    Ok(safe)
}

/// Writes `text` and a line end to standard error.
pub fn eprint(text: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(anstream::stderr().lock(), "{text}");
}

/// Reports an error on standard error. The message may hold anything.
pub fn error(message: &str) {
    eprint(format_args!("{BAD}error{BAD:#}: {}", printable(message)));
}

/// Reports a warning on standard error. The message may hold anything.
pub fn warning(message: &str) {
    eprint(format_args!("{NOTABLE}warning{NOTABLE:#}: {}", printable(message)));
}
