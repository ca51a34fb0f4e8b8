//! `podsim check`: reads scenarios without running them.

use std::path::PathBuf;

use podsim_scenario::{Diagnostic, Found, Registry};

use crate::outcome::{self, Outcome};
use crate::terminal;

/// How many diagnostics of one file are shown.
const MOST_SHOWN: usize = 50;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Scenario files, and folders to search for them
    #[arg(required = true, value_name = "PATH", env = "PODSIM_SCENARIOS", hide_env_values = true)]
    pub paths: Vec<PathBuf>,
}

pub fn run(args: Args) -> outcome::Result {
    let found = read(&args.paths, &crate::registry());
    terminal::print(format_args!(
        "{} valid, {} invalid",
        found.scenarios.len(),
        found.mistakes.len()
    ));
    Ok(if found.mistakes.is_empty() { Outcome::Held } else { Outcome::WrongInput })
}

/// Reads the scenarios under `paths`, and shows every mistake and warning.
pub fn read(paths: &[PathBuf], registry: &Registry) -> Found {
    let found = podsim_scenario::find(paths, registry);
    found.scenarios.iter().for_each(|loaded| show(&loaded.warnings));
    found.mistakes.iter().for_each(|mistakes| show(&mistakes.0));
    found
}

/// Shows diagnostics on standard error.
pub fn show(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics.iter().take(MOST_SHOWN) {
        terminal::eprint(format_args!("{}\n", diagnostic.styled()));
    }
    if diagnostics.len() > MOST_SHOWN {
        terminal::eprint(format_args!("and {} more\n", diagnostics.len() - MOST_SHOWN));
    }
}
