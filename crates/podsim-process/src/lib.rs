//! A program in any language as the code under test.
//!
//! Each start of a [`Program`] gets a port and a kubeconfig of its own, in front of the same fault
//! layer that a controller in Rust has. The program leads a process group, and a crash kills all of
//! that group. An executable that runs programs has to call [`act_as_a_helper`] first thing.
//!
//! This crate is internal to podsim: its API may change in any release.

mod cleanup;
mod confinement;
pub mod loopback;
mod program;

use std::{env, io, process::ExitCode};

pub use cleanup::end_all;
pub use confinement::InReach;
pub use program::Program;

/// podsim starts itself for two jobs beside a program. If this process is for one of them, this
/// does the job and gives the code to exit with.
pub fn act_as_a_helper() -> Option<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    match arguments.next()?.to_str()? {
        cleanup::HELPER => Some(cleanup::watch_over_podsim()),
        confinement::HELPER => Some(confinement::enter(arguments)),
        _ => None,
    }
}

fn helper(job: &str) -> io::Result<std::process::Command> {
    // This path holds even if a build has replaced the file.
    let podsim =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
    let mut command = std::process::Command::new(podsim);
    command.arg(job);
    Ok(command)
}
