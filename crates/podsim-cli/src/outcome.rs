//! How a subcommand ends.

use std::error::Error;
use std::process::ExitCode;

use crate::terminal;

/// What a subcommand returns. An error is printed with its causes, and exits with code 2.
pub type Result<T = Outcome> = std::result::Result<T, Box<dyn Error>>;

/// The exit code of a subcommand that has said what it had to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// Everything held.
    Held = 0,
    /// A check failed.
    Failed = 1,
    /// The input or the call is wrong.
    WrongInput = 2,
}

impl Outcome {
    /// Prints `error` with those of its causes that it does not already quote.
    pub fn report(error: &dyn Error) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        terminal::error(&message);
        Self::WrongInput
    }
}

impl From<Outcome> for ExitCode {
    fn from(outcome: Outcome) -> Self {
        Self::from(outcome as u8)
    }
}
