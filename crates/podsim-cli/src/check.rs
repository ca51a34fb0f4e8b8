//! `podsim check`: reads scenarios without running them.

use std::path::PathBuf;

use podsim_scenario::{Diagnostic, Found, Registry, Severity};
use serde_json::{Value, json};

use crate::outcome::{self, Outcome};
use crate::terminal::{self, Format};

/// How many diagnostics of one file are shown.
const MOST_SHOWN: usize = 50;

const EXAMPLES: &str = "\
Examples:
  podsim check scenarios/
  podsim check crash-loop.yaml -o json";

#[derive(clap::Args)]
#[group(skip)]
pub struct Paths {
    /// Scenario files, and folders to search for them
    #[arg(required = true, value_name = "PATH", env = "PODSIM_SCENARIOS", hide_env_values = true)]
    pub paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: Paths,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub fn run(args: Args) -> outcome::Result {
    let mut registry = crate::registry();
    registry.may_lack_the_program = true;
    let found = match args.output {
        Format::Text => read(&args.input.paths, &registry),
        Format::Json => podsim_scenario::find(&args.input.paths, &registry),
    };
    let (valid, invalid) = (found.scenarios.len(), found.mistakes.len());
    match args.output {
        Format::Text => terminal::print(format_args!("{valid} valid, {invalid} invalid")),
        Format::Json => {
            let warnings =
                found.scenarios.iter().flat_map(|it| &it.warnings).chain(&found.warnings);
            let mistakes = found.mistakes.iter().flat_map(|(_, mistakes)| &mistakes.0);
            let all: Vec<_> = mistakes.chain(warnings).map(to_json).collect();
            terminal::print_json(&json!({"valid": valid, "invalid": invalid, "diagnostics": all}))?;
        }
    }
    Ok(if invalid == 0 { Outcome::Held } else { Outcome::WrongInput })
}

fn to_json(Diagnostic { severity, message, origin, help }: &Diagnostic) -> Value {
    json!({
        "severity": if *severity == Severity::Error { "error" } else { "warning" },
        "path": origin.path().map(|path| path.to_string_lossy()),
        "line": origin.place().map(|place| place.line),
        "column": origin.place().map(|place| place.column),
        "message": message,
        "help": help,
    })
}

/// Reads the scenarios under `paths`, and shows every mistake and warning.
pub fn read(paths: &[PathBuf], registry: &Registry) -> Found {
    let found = podsim_scenario::find(paths, registry);
    found.scenarios.iter().for_each(|loaded| show(&loaded.warnings));
    show(&found.warnings);
    found.mistakes.iter().for_each(|(_, mistakes)| show(&mistakes.0));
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
