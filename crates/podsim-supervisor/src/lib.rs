//! Runs an unmodified Linux program, and all that it starts, on a clock that the caller keeps.
//!
//! A thread of ours traces the program, and a seccomp filter stops it at the calls that wait, read
//! a clock, draw randomness, name a file or use the network.
//!
//! - One thread of the program runs at a time, until it would wait. Threads take turns in a fixed
//!   order, so a seed repeats.
//! - No thread sleeps in the kernel: it is held in a ptrace stop until its call can return. So the
//!   program is idle exactly when no thread can take a turn, and the clock may then jump.
//! - Its TCP sockets are Unix sockets in disguise. They have no real timers, their ports are the
//!   program's own, and they cannot reach another machine. None of this needs a privilege.
//!
//! This crate is internal to podsim: its API may change in any release. It is empty on platforms
//! other than Linux on x86-64 and arm64.
#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

#[cfg_attr(target_arch = "x86_64", path = "arch/x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "arch/aarch64.rs")]
mod arch;
mod calls;
mod clock;
mod cpu;
mod epoll;
mod exec;
mod files;
#[expect(unsafe_code, reason = "forks, and makes the system calls that nix has no safe form of")]
mod kernel;
mod memory;
mod named_pipes;
mod network;
mod procfs;
mod scheduler;
mod spin;
mod start;
mod supervisor;
#[cfg(test)]
mod tests;
mod timers;
mod tracer;
mod vdso;

use std::{
    collections::BTreeMap, ffi::OsString, io, net::SocketAddr, path::PathBuf, process::ExitStatus,
    sync::Arc, time::Duration,
};

pub use supervisor::Supervisor;

/// What to start, and the world that it finds itself in.
pub struct Launch {
    /// The executable, which is looked for as a shell would, and its arguments.
    pub command: Vec<OsString>,
    /// The whole environment.
    pub environment: BTreeMap<OsString, OsString>,
    /// The working directory, if it is not this process's.
    pub folder: Option<PathBuf>,
    /// Decides all that the program reads as random.
    pub seed: u64,
    /// The date when the caller's clock shows zero, as the time since 1970.
    pub epoch: Duration,
    /// What `uname` says.
    pub host_name: String,
    /// Files and folders, each with what the program finds in its place.
    pub stand_ins: Vec<(PathBuf, PathBuf)>,
    /// The addresses at which the program reaches the listener that [`Supervisor::start`] returns.
    pub server_addresses: Vec<SocketAddr>,
    /// Whether it may reach anything else but its own ports.
    pub has_network: bool,
    /// How much processor time a thread may use without waiting or reading, before it counts as spinning.
    pub spin_limit: Duration,
    /// Is called every few milliseconds of real time while the program works.
    pub on_work: Arc<dyn Fn() + Send + Sync>,
}

/// What has happened outside the program since its last run.
#[derive(Clone, Copy, Debug, Default)]
pub struct News {
    /// The time on the caller's clock.
    pub now: Duration,
    /// Whether the caller has written to one of its connections, closed one, or read much from one.
    pub has_io: bool,
    /// Whether the first process is to get SIGTERM.
    pub terminate: bool,
}

/// What one run of the program came to.
#[derive(Debug)]
pub struct Pause {
    /// Why the run ended.
    pub state: State,
    /// What it has written to its standard output and error.
    pub output: Vec<u8>,
    /// What has happened for the first time, and is worth telling.
    pub remarks: Vec<Remark>,
}

/// Why a program has stopped running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Every thread waits.
    Idle {
        /// When the first of them wakes by itself, on the caller's clock.
        until: Option<Duration>,
    },
    /// Its first process has ended.
    Ended(ExitStatus),
}

/// Something that may explain a failure, or a run that does not repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    /// The system does not let address randomisation be switched off.
    RandomAddresses,
    /// A thread computed for so long that it was interrupted, at a point that no seed decides.
    Interrupted,
    /// The program was kept from this address.
    Refused(SocketAddr),
    /// The program has used the real network.
    UsedTheNetwork,
}

/// Why a program cannot be run, or run further.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The executable or the working directory is missing or unusable.
    #[error("cannot start {}: {cause}", .program.display())]
    Start {
        /// The executable.
        program: OsString,
        /// What the system said.
        #[source]
        cause: io::Error,
    },
    /// The system refuses ptrace or seccomp.
    #[error("this system does not let podsim trace a program: {0}")]
    Forbidden(#[source] io::Error),
    /// The program has worked for this long and never waited.
    #[error("it has been busy for {} s without waiting for anything", .0.as_secs())]
    Spins(Duration),
    /// A call that the supervisor needs has failed.
    #[error("podsim could not {0}: {1}")]
    System(&'static str, #[source] io::Error),
}

/// Makes an [`Error::System`] of the failure to do `what`.
fn failed_to<E: Into<io::Error>>(what: &'static str) -> impl Fn(E) -> Error {
    move |cause| Error::System(what, cause.into())
}
