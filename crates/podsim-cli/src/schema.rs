//! `podsim schema`: the scenario format, for editors.

use crate::outcome::{self, Outcome};
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  podsim schema > scenario.schema.json

An editor with the YAML language server then checks a scenario that starts with this line:
  # yaml-language-server: $schema=scenario.schema.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

pub fn run(Args {}: Args) -> outcome::Result {
    terminal::print_json(&podsim_scenario::json_schema(&crate::registry()))?;
    Ok(Outcome::Held)
}
