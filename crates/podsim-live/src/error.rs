//! Why there is no cluster to play on.

use std::io;
use std::path::PathBuf;

use crate::cluster::NODE_IMAGE;

/// Something that is wrong with the cluster or the tools around it, and not with a scenario.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("`--container` needs Docker, which does not answer: {0}")]
    NoDocker(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error(
        "Docker lacks the image {NODE_IMAGE}; build it in podsim's repository with \
         `docker build --tag {NODE_IMAGE} crates/podsim-live/node`"
    )]
    NoImage,
    #[error("Docker failed: {0}")]
    Docker(#[from] testcontainers::TestcontainersError),
    #[error("Docker cannot make or remove a network: {0}")]
    Network(#[source] testcontainers::bollard::errors::Error),
    #[error("cannot run `{program}`, which `--kind` needs on the PATH: {cause}")]
    NoProgram {
        program: &'static str,
        #[source]
        cause: io::Error,
    },
    #[error("`{command}` failed: {output}")]
    Command { command: String, output: String },
    #[error("cannot use {}: {cause}", path.display())]
    File {
        path: PathBuf,
        #[source]
        cause: io::Error,
    },
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(#[from] kube::config::KubeconfigError),
    #[error(
        "the context {0:?} is not a kind cluster on this machine; to run scenarios there all the \
         same, name it with --allow-cluster"
    )]
    Foreign(String),
    #[error("cannot {what}: {cause}")]
    Api {
        what: String,
        #[source]
        cause: Box<kube::Error>,
    },
    #[error("gave up waiting until {0}")]
    Timeout(String),
    #[error("there is no machine {0}")]
    NoMachine(String),
    #[error("the system gives no random numbers: {0}")]
    NoRandomness(getrandom::Error),
    #[error("cannot write the trace: {0}")]
    Trace(#[source] io::Error),
    #[error("a scenario's thread was lost: {0}")]
    Thread(#[source] tokio::task::JoinError),
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// For `map_err`: a request for `what` failed.
    pub(crate) fn api(what: impl Into<String>) -> impl FnOnce(kube::Error) -> Self {
        |cause| Self::Api { what: what.into(), cause: Box::new(cause) }
    }
}
