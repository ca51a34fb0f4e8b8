//! The `podsim` command. Each subcommand is a module with its `Args` and its `run`.

mod check;
mod completions;
mod dump;
mod evict;
mod explain;
#[cfg(feature = "live")]
mod live;
mod outcome;
mod output;
mod restore;
mod run;
mod schema;
mod serve;
mod signal;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use podsim::registry;

use outcome::Outcome;

/// A run makes and drops JSON values by the million, and is a fifth faster with this than with glibc's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A Kubernetes cluster in memory, for testing controllers.
#[derive(Parser)]
#[command(name = "podsim", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  podsim run scenarios/
  podsim serve --kubeconfig sim.kubeconfig
  podsim explain -n shop

Exit codes: 0 all held, 1 a check failed, 2 the input or the call is wrong.";

#[derive(Subcommand)]
enum Command {
    /// Replay scenarios in memory
    Run(run::Args),
    /// Play scenarios on a real cluster, and compare what it does with the simulator
    #[cfg(feature = "live")]
    Live(live::Args),
    /// Read scenarios and report every mistake, without running them
    Check(check::Args),
    /// Say what is wrong with pods, whose fault it is, and whether a retry can help
    Explain(explain::Args),
    /// Show what a descheduler policy would do to a dump of a cluster
    Evict(evict::Args),
    /// Serve the cluster on loopback, for kubectl and for controllers in any language
    Serve(serve::Args),
    /// Print the JSON Schema of scenarios, for editors
    Schema(schema::Args),
    /// Print a script that completes podsim's commands in a shell
    Completions(completions::Args),
}

fn main() -> ExitCode {
    if let Some(code) = podsim_process::act_as_a_helper() {
        return code;
    }
    let result: outcome::Result = match Cli::parse().command {
        Command::Run(args) => run::run(args),
        #[cfg(feature = "live")]
        Command::Live(args) => live::run(args),
        Command::Check(args) => check::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Evict(args) => evict::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Schema(args) => schema::run(args),
        Command::Completions(args) => completions::run(args),
    };
    result.unwrap_or_else(|error| Outcome::report(&*error)).into()
}
