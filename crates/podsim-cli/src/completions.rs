//! `podsim completions`: a script with which a shell completes commands and options.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::outcome::{self, Outcome};
use crate::{Cli, terminal};

const EXAMPLES: &str = "\
Examples:
  source <(podsim completions bash)
  podsim completions zsh > ~/.zfunc/_podsim
  podsim completions fish > ~/.config/fish/completions/podsim.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to write it for
    shell: Shell,
}

pub fn run(args: Args) -> outcome::Result {
    // Given standard output itself, the generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "podsim", &mut script);
    terminal::print(String::from_utf8_lossy(&script).trim_end());
    Ok(Outcome::Held)
}
