//! A program in any language as the code under test.
//!
//! Each start of a [`Program`] gets a server and a kubeconfig of its own, in front of the same fault
//! layer that a controller in Rust has. It follows the run's clock, virtual or real. An executable
//! that runs programs on the wall clock has to call [`act_as_a_helper`] first thing.
//!
//! This crate is internal to podsim: its API may change in any release.

mod cleanup;
mod confinement;
pub mod loopback;
mod output;
mod program;
#[cfg(virtual_time)]
mod virtual_time;
mod wall_clock;

use std::{
    env, io,
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

pub use cleanup::end_all;
pub use confinement::InReach;
pub use program::Program;

/// Whether a program can follow virtual time on this platform.
pub const HAS_VIRTUAL_TIME: bool = cfg!(virtual_time);

type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// Whether this executable does the helpers' jobs. A user's test does not.
static HAS_HELPERS: AtomicBool = AtomicBool::new(false);

/// podsim starts itself for two jobs beside a program. If this process is for one of them, this
/// does the job and gives the code to exit with.
pub fn act_as_a_helper() -> Option<ExitCode> {
    HAS_HELPERS.store(true, Relaxed);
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
