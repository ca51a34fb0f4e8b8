//! How logs and exec reach the containers, which the server knows nothing of.

use futures::future::BoxFuture;
use podsim_kube::jiff::Timestamp;

use crate::{ApiError, Object};

/// Whatever runs the pods. It is called with no lock held, for a container that is in the spec of a bound pod.
pub trait Containers: Send + Sync {
    /// What the container's current run has written, or with `previous` the run before.
    fn logs(&self, pod: &Object, container: &str, previous: bool)
    -> Result<Vec<LogLine>, ApiError>;

    /// Acts on the container as `command` would. Nothing ever runs on the host.
    fn exec(
        &self,
        pod: &Object,
        container: &str,
        command: &[String],
    ) -> Result<Execution, ApiError>;
}

/// A command that has started, and that completes when it ends.
pub type Execution = BoxFuture<'static, ExecOutput>;

/// One line of a container's log.
#[derive(Clone, Debug, PartialEq)]
pub struct LogLine {
    /// When it was written.
    pub at: Timestamp,
    /// The line, without its end.
    pub text: String,
}

/// What an executed command did.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ExecOutput {
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    /// Its exit code.
    pub exit_code: i32,
}
