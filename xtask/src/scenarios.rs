//! `cargo xtask simulate` and `cargo xtask live`: build the command, and give it the project's scenarios.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Context;

use crate::cargo::{cargo, root};

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// The arguments of the podsim command
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn podsim(cargo_flags: &[&str], subcommand: &str, args: &Args) -> anyhow::Result<ExitCode> {
    let scenarios = root().join("scenarios");
    let here = std::env::current_dir().unwrap_or_default();
    let status = cargo()
        .args(["run", "--package", "podsim-cli", "--manifest-path"])
        .arg(root().join("Cargo.toml"))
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
