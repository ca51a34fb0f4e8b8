//! Chores of the podsim workspace.

mod bench;
mod cargo;
mod scenarios;
mod schema;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Run `podsim run`, on scenarios/ unless a path is given
    Simulate(scenarios::Args),
    /// Run `podsim live`, on scenarios/ unless a path is given
    Live(scenarios::Args),
    Bench(bench::Args),
    Schema(schema::Args),
}

fn main() -> anyhow::Result<ExitCode> {
    match Command::parse() {
        // Without the Docker client, which only `live` needs.
        Command::Simulate(args) => scenarios::podsim(&["--no-default-features"], "run", &args),
        Command::Live(args) => scenarios::podsim(&[], "live", &args),
        Command::Bench(args) => bench::bench(&args),
        Command::Schema(args) => schema::run(&args).map(|()| ExitCode::SUCCESS),
    }
}
