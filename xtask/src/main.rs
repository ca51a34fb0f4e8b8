//! Chores of the podsim workspace.

mod schema;
mod simulate;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
enum Command {
    Simulate(simulate::Args),
    Schema(schema::Args),
}

fn main() -> anyhow::Result<ExitCode> {
    match Command::parse() {
        Command::Simulate(args) => simulate::run(&args),
        Command::Schema(args) => schema::run(&args).map(|()| ExitCode::SUCCESS),
    }
}
