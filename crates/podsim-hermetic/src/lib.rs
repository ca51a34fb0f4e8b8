//! Internal to podsim: seeds the randomness and the clocks of other people's code.
//!
//! `kube::runtime` keeps running reconciles in a `HashMap`, jitters its back-off and stamps events
//! with the wall clock. For one seed to give one run, a thread that holds a [`Seal`] gets:
//!
//! - seeded `getrandom` (so `HashMap` order), `fastrand` and `ahash`;
//! - `SystemTime` and `Instant` that follow tokio's paused clock;
//! - no network beyond this process, unless it is allowed: `connect` and `getaddrinfo` fail and are
//!   reported;
//! - a way to tell whether a TCP peer owes it an answer, for which virtual time has to wait;
//! - on request, a listener for the lines that it prints;
//! - further runtimes on the same virtual time, each a `GuestRuntime` that can be killed whole.
//!
//! Every other thread keeps real time, real randomness and the network, though the threads and
//! processes that a run starts do not find the user's kubeconfig. This works by defining
//! those C functions in the executable, which needs Linux with glibc. Elsewhere a seal does nothing.
//!
//! ```
//! let draw = || {
//!     let _seal = podsim_hermetic::Seal::new(7);
//!     fastrand::u64(..)
//! };
//! let [first, second] = [draw; 2].map(|draw| std::thread::spawn(draw).join().unwrap());
//! assert_eq!(first == second, podsim_hermetic::SUPPORTED);
//! ```
//!
//! # Limits
//! `tokio::select!` without `biased;` has a generator of its own, which podsim can seed only in a
//! build with `--cfg tokio_unstable`. `futures::select!` cannot be seeded.

use std::{
    io,
    marker::PhantomData,
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "stands in for functions of the C library")]
mod glibc;

#[cfg(unix)]
#[expect(unsafe_code, reason = "calls the C library")]
mod exit;

#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), allow(dead_code))]
mod answers;

pub use answers::Experience;
#[cfg(unix)]
pub use exit::{at_exit, exit_at_once};
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub use glibc::{
    connections::AwaitedPeers,
    guest::{BlockingThreads, GuestRuntime},
};
#[cfg(not(unix))]
pub use std::process::exit as exit_at_once;

/// This platform calls nothing at an exit.
#[cfg(not(unix))]
pub fn at_exit(_: extern "C" fn()) {}

/// Whether code under test can be kept from the user's real cluster on this platform.
pub const HIDES_THE_REAL_CLUSTER: bool = SUPPORTED && !cfg!(target_feature = "crt-static");

/// Whether a [`Seal`] has any effect on this platform.
pub const SUPPORTED: bool = cfg!(all(target_os = "linux", target_env = "gnu"));

/// Is told the address or host name of each connection that was refused.
pub type OnConnect = Arc<dyn Fn(&str) + Send + Sync>;

/// Is told each line that a thread prints, for as long as it lives.
pub type OnLine = Weak<dyn Fn(String) + Send + Sync>;

/// Seals the current thread until it is dropped.
#[derive(Debug)]
#[must_use = "the thread is sealed only while this lives"]
pub struct Seal {
    /// A seal belongs to its thread.
    not_send: PhantomData<*const ()>,
}

#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), expect(unused_variables))]
impl Seal {
    /// Seeds this thread's randomness.
    ///
    /// Call it first thing on a fresh thread: std draws a thread's `HashMap` keys only once.
    pub fn new(seed: u64) -> Self {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        glibc::seal(seed);
        Self { not_send: PhantomData }
    }

    /// Makes this thread's clocks follow tokio's, with the calendar now at `unix_time`.
    ///
    /// Call it inside a runtime whose clock is paused.
    pub fn follow_tokio(&self, unix_time: Duration) {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        glibc::clock::follow_tokio(unix_time);
    }

    /// Follows the TCP connections that this thread opens from now on, for `AwaitedPeers`.
    ///
    /// Every wait for a peer ends well within `stall_budget`.
    pub fn follow_connections(&self, stall_budget: Duration, experience: Experience) {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        glibc::connections::follow(answers::Patience::new(stall_budget, experience));
    }
}

impl Drop for Seal {
    fn drop(&mut self) {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        glibc::unseal();
    }
}

/// Refuses IP connections and name look-ups for the rest of this thread's life, except those to a
/// TCP port on loopback on which this process listens. The threads of a run share one `on_connect`.
///
/// It stands apart from [`Seal`] because tokio looks names up on threads of its own.
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), expect(unused_variables))]
pub fn refuse_network(on_connect: OnConnect) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    glibc::network::refuse(on_connect);
    #[cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")))]
    glibc::credentials::hide(glibc::credentials::Hidden::FromOffspring);
}

/// For the rest of its life this thread, and all that it starts, finds no kubeconfig by default.
pub fn hide_the_real_cluster() {
    #[cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")))]
    glibc::credentials::hide(glibc::credentials::Hidden::FromAll);
}

/// Starts a thread whose printed lines go to `on_line`, and so do those of the threads that it starts
/// while the real cluster is hidden. Where podsim cannot do that, the thread is an ordinary one.
///
/// # Errors
/// If the thread cannot be started.
#[cfg_attr(
    not(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static"))),
    expect(unused_variables)
)]
pub fn spawn_diverted(
    thread: thread::Builder,
    on_line: OnLine,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<thread::JoinHandle<()>> {
    // The test harness takes `println!` before it is written, in a test's thread and its offspring.
    #[cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")))]
    return glibc::output::on_a_bare_thread(|| {
        thread.spawn(|| {
            glibc::output::divert(on_line);
            body();
        })
    });
    #[cfg(not(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static"))))]
    thread.spawn(body)
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests;
