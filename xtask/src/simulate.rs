//! `cargo xtask simulate`: builds the command and replays the project's scenarios.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::Context;

/// Run `podsim run`, on scenarios/ unless a path is given
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// The arguments of `podsim run`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let root =
        Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("xtask has no parent folder")?;
    let scenarios = root.join("scenarios");
    let here = std::env::current_dir().unwrap_or_default();
    let status = cargo()
        .args(["run", "--package", "podsim-cli", "--no-default-features", "--manifest-path"])
        .arg(root.join("Cargo.toml"))
        .args(["--", "run"])
        .args(&args.arguments)
        // Only `podsim run` knows which of its arguments are paths, so it applies the default.
        .env(
            "PODSIM_SCENARIOS",
            scenarios.strip_prefix(here).ok().filter(|path| path.is_dir()).unwrap_or(&scenarios),
        )
        .status()
        .context("cannot run cargo")?;
    Ok(status
        .code()
        .and_then(|code| u8::try_from(code).ok())
        .map_or(ExitCode::FAILURE, ExitCode::from))
}

/// Cargo, without the variables that it set to describe this package. `ring`'s build script watches
/// those, so they would have it and all above it rebuilt after every other cargo command.
fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo
}
