//! Chores of the podsim workspace.

mod schema;

use clap::Parser;

#[derive(Parser)]
enum Command {
    Schema(schema::Args),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Schema(args) => schema::run(&args),
    }
}
