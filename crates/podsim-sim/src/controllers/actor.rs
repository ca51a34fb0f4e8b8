//! The code under test, as something that can be started and killed.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::Pod;
use crate::Connection;

/// A Rust function or a program, which a controller's supervisor starts again after each crash.
pub trait Actor: Send + Sync + 'static {
    /// Starts one instance. This is called on the run's thread, inside its runtime.
    fn start(&self, connection: Connection, pod: Pod) -> Running;

    /// Whether an instance is another process, which may never find the cluster, and has a grace
    /// period when it is asked to stop.
    fn is_a_process(&self) -> bool {
        false
    }
}

/// One instance of an [`Actor`].
pub struct Running {
    /// Completes when the instance ends by itself, with what it says of an error. After a crash
    /// this is neither polled nor dropped until the run ends.
    pub exit: BoxFuture<'static, Result<(), String>>,
    /// Ends all that the instance has started.
    pub kill: Box<dyn FnOnce() + Send>,
}

pub(super) type Launch =
    Arc<dyn Fn(Connection) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// A function that runs on the run's own runtime. The tasks that it spawns survive its crash, but
/// every request and watch of theirs waits for ever.
pub(super) struct OnTheRunsRuntime(pub Launch);

impl Actor for OnTheRunsRuntime {
    fn start(&self, connection: Connection, pod: Pod) -> Running {
        Running { exit: Box::pin(pod.pause.around((self.0)(connection))), kill: Box::new(|| {}) }
    }
}

/// A function whose every instance gets a runtime of its own, where the platform allows that.
pub(super) struct OnItsOwnRuntime(pub Launch);

impl Actor for OnItsOwnRuntime {
    fn start(&self, connection: Connection, pod: Pod) -> Running {
        let launch = Arc::clone(&self.0);
        super::runtimes::spawn(Box::pin(async move { launch(connection).await }), &pod)
    }
}
