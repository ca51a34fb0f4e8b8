//! Load tests on Kubernetes, started once and reported truly.
//!
//! A [`LoadTest`] names a tool and holds its script. The [`LoadTestController`] gives each test a
//! namespace, makes the objects that the tool's [`Backend`] wants, and follows them to a final
//! [`Phase`]. The resource and the backends `Fake`, `JMeter`, `Locust`, `K6` and `Ghz` follow
//! [Kangal](https://github.com/hellofresh/kangal).
//!
//! ```no_run
//! use podsim_loadtest::{LoadTestController, Registry, Settings, Spec, Submission};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let client = kube::Client::try_default().await?;
//! let registry = Registry::new(Settings::from_env()?);
//!
//! let spec = Spec::new("K6", 4, std::fs::read("test.js")?);
//! Submission::new(spec).submit(client.clone(), &registry).await?;
//!
//! LoadTestController::new(client, registry).run().await;
//! # Ok(()) }
//! ```
//!
//! # The load starts once
//! Jobs are created suspended. When all of a test's objects exist, the uids of its Jobs are stored
//! in its status, and only those Jobs are ever let go. Before that, whatever is missing is made
//! again, which sends no load. After it nothing is made, and a missing Job is an error. So neither a
//! crash, a lost answer nor a second controller can send the load twice.

mod backend;
mod backends;
mod controller;
mod error;
mod model;
mod secrets;
mod settings;
mod submit;

pub use backend::{
    Backend, Call, DuplicateBackend, Explanation, MockBackend, Object, Observed, Progress,
    Registry, Request,
};
pub use controller::LoadTestController;
pub use error::FieldError;
pub use model::{
    Csv, Image, Launch, Launched, LoadTest, Phase, PodCounts, Spec, Status, parse_tags,
};
pub use settings::Settings;
pub use submit::{Submission, SubmitError};

/// The definition of `LoadTest`, in YAML.
pub const CRD: &str = include_str!("../deploy/crd.yaml");

/// The service account `loadtest` in the namespace `loadtest-system`, with no more rights than the
/// controller needs, in YAML.
pub const RBAC: &str = include_str!("../deploy/rbac.yaml");
