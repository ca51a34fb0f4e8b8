//! The code under test.

use std::{fmt, time::Duration};

use kube::Client;

use crate::Connection;

/// A controller under test, for [`Cluster::start`](crate::Cluster::start).
///
/// It is a function from a client to a future, called anew at each start. So it should build all
/// of its state itself: whatever it captures survives a crash, as a database would.
///
/// # Crashes
/// Each instance has a tokio runtime of its own. A crash aborts every task that the instance
/// spawned, and frees its listening ports. The controller's own future is never polled again, and
/// its destructors do not run before the test ends, or before 64 later crashes.
///
/// That needs Linux with glibc. Elsewhere the tasks that an instance spawned live on, but their
/// requests and watches wait for ever.
///
/// # Returning
/// If it returns an error after a fault, it starts again 10 seconds later, as its pod would. Any
/// other error, and any panic, fails the run. If it returns `Ok` or `()`, it is done, unless it has
/// written a Lease and returns after a fault: a leader that steps down starts again too.
#[must_use]
pub struct Controller(pub(crate) podsim_sim::Controller);

impl Controller {
    /// A controller that takes a client. The client retries as one built from a kubeconfig does.
    pub fn new<F>(name: &str, run: impl Fn(Client) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: ControllerOutput> + Send + 'static,
    {
        Self::over_connection(name, move |connection| run(connection.into_client()))
    }

    /// A controller that builds its own client, with its own layers or another version of `kube`.
    pub fn over_connection<F>(
        name: &str,
        run: impl Fn(Connection) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output: ControllerOutput> + Send + 'static,
    {
        Self(podsim_sim::Controller::new(name, move |connection| {
            let running = run(connection);
            async move { sealed::Output::into_result(running.await) }
        }))
    }

    /// A program in any language, unmodified, on the test's virtual time. It needs the feature
    /// `command`, and Linux.
    ///
    /// The executable, the arguments, the added or removed variables and the working directory of
    /// `command` count. The program finds the cluster through `KUBECONFIG` or as a pod would, and
    /// its output is in [`Failure::logs`](crate::Failure::logs). A crash is SIGKILL to all that it
    /// has started.
    ///
    /// ```no_run
    /// use std::process::Command;
    ///
    /// use podsim::{Controller, Faults, Sim};
    ///
    /// Sim::new().faults(Faults::all()).run(|cluster| async move {
    ///     cluster.start(Controller::command("backups", Command::new("bin/manager").arg("--leader-elect")));
    ///     cluster.steps("- apply: config/samples").await
    /// });
    /// ```
    #[cfg(feature = "command")]
    pub fn command(name: &str, command: &std::process::Command) -> Self {
        let program = std::sync::Arc::new(podsim_process::Program::new(command));
        Self(podsim_sim::Controller::of_actor(name, program))
    }

    /// Runs this many instances side by side, from 1 to 20. A fault crashes only one of them.
    pub fn replicas(mut self, replicas: u32) -> Self {
        self.0.settings.replicas = Some(replicas);
        self
    }

    /// Each start takes this long before any code runs. By default it takes no time.
    pub fn start_time(mut self, time: Duration) -> Self {
        self.0.settings.start_time = Some(time);
        self
    }

    /// How long a program has between SIGTERM and SIGKILL; 30 seconds by default.
    pub fn grace_period(mut self, time: Duration) -> Self {
        self.0.settings.grace_period = Some(time);
        self
    }

    /// It may do only what the cluster's roles and bindings grant this service account. A failure
    /// lists the requests that were refused.
    pub fn service_account(self, namespace: &str, name: &str) -> Self {
        Self(self.0.service_account(namespace, name))
    }
}

impl fmt::Debug for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Controller").finish_non_exhaustive()
    }
}

/// What a controller's future may return: `()`, `!`, or a `Result` whose error can be displayed.
pub trait ControllerOutput: sealed::Output {}

impl<T: sealed::Output> ControllerOutput for T {}

mod sealed {
    pub trait Output {
        fn into_result(self) -> Result<(), String>;
    }

    impl Output for () {
        fn into_result(self) -> Result<(), String> {
            Ok(())
        }
    }

    impl<T, E: std::fmt::Display> Output for Result<T, E> {
        fn into_result(self) -> Result<(), String> {
            // With `#`, anyhow and eyre show the causes too.
            self.map(drop).map_err(|error| format!("{error:#}"))
        }
    }

    /// Stable Rust can name `!`, the type of a `loop`, only as what a function returns.
    pub trait Function {
        type Returns;
    }

    impl<T> Function for fn() -> T {
        type Returns = T;
    }

    impl Output for <fn() -> ! as Function>::Returns {
        fn into_result(self) -> Result<(), String> {
            self
        }
    }
}
