//! The `podsim` command. Each subcommand is a module with its `Args` and its `run`.

mod explain;
mod loopback;
mod outcome;
mod serve;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use outcome::Outcome;

/// A Kubernetes cluster in memory, for testing controllers.
#[derive(Parser)]
#[command(name = "podsim", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str =
    "Exit codes: 0 all held, 1 a check failed, 2 the input or the call is wrong.";

#[derive(Subcommand)]
enum Command {
    /// Say what is wrong with pods, whose fault it is, and whether a retry can help
    Explain(explain::Args),
    /// Serve the cluster on loopback, for kubectl and for controllers in any language
    Serve(serve::Args),
}

fn main() -> ExitCode {
    let result: outcome::Result = match Cli::parse().command {
        Command::Explain(args) => explain::run(args),
        Command::Serve(args) => serve::run(args),
    };
    result.unwrap_or_else(|error| Outcome::report(&*error)).into()
}
