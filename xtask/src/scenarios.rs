//! `cargo xtask simulate` and `cargo xtask live`: build the command, and give it the project's scenarios.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::Context;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// The arguments of the podsim command
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn simulate(args: &Args) -> anyhow::Result<ExitCode> {
    // Without the Docker client, which only `live` needs.
    podsim(&["--no-default-features"], "run", args)
}

pub fn live(args: &Args) -> anyhow::Result<ExitCode> {
    podsim(&[], "live", args)
}

fn podsim(cargo_flags: &[&str], subcommand: &str, args: &Args) -> anyhow::Result<ExitCode> {
    let root =
        Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("xtask has no parent folder")?;
    let scenarios = root.join("scenarios");
    let here = std::env::current_dir().unwrap_or_default();
    let status = cargo()
        .args(["run", "--package", "podsim-cli", "--manifest-path"])
        .arg(root.join("Cargo.toml"))
        .args(cargo_flags)
        .args(["--", subcommand])
        .args(&args.arguments)
        // Only podsim knows which of its arguments are paths, so it applies the default.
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
