//! A Kubernetes cluster in memory, for testing controllers.
//!
//! A test gets an API server, kubelets, a scheduler and the built-in controllers, on virtual time.
//! Your controller runs against them unchanged, through an ordinary [`kube::Client`]. podsim
//! repeats the test under faults drawn from a seed, and shrinks a failure to its fewest faults.
//!
//! ```
//! # use k8s_openapi::api::core::v1::Pod;
//! # use podsim::{Faults, Sim};
//! # async fn my_controller(client: kube::Client) -> kube::Result<()> {
//! #     let pod = serde_json::json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"},
//! #         "spec": {"containers": [{"name": "main", "image": "web:1"}]}});
//! #     let pods = kube::Api::<Pod>::default_namespaced(client);
//! #     loop {
//! #         pods.patch("web", &kube::api::PatchParams::apply("me"), &kube::api::Patch::Apply(&pod)).await?;
//! #         tokio::time::sleep(std::time::Duration::from_secs(60)).await;
//! #     }
//! # }
//! Sim::new().faults(Faults::all()).seeds(20).run(|cluster| async move {
//!     cluster.controller("mine", my_controller);
//!     cluster.always("there is at most one pod", |state| state.list::<Pod>().len() <= 1);
//!     cluster.until("the pod exists", |state| state.get::<Pod>("web").is_some()).await?;
//!     Ok(())
//! });
//! ```
//!
//! Write it in a plain `#[test]`, not in `#[tokio::test]`: each run has a thread and a runtime of
//! its own.
//!
//! - [`Sim`] sets a test up and runs it, over as many seeds as you like.
//! - [`Cluster`] is what the test works with: clients, controllers, checks and waits.
//! - [`Faults`] and [`Fault`] say what goes wrong.
//! - [`story`] has nodes, behaviors and steps as values.
//! - [`Failure`] and [`Summary`] are what comes out.
//!
//! # Environment
//! | variable | effect |
//! |---|---|
//! | `PODSIM_SEEDS` | how many seeds a test runs, if it runs more than one |
//! | `PODSIM_SEED` | the first seed |
//! | `PODSIM_SHARD` | `2/5` runs the second fifth of the seeds |
//! | `PODSIM_KEEP_GOING` | `1` makes a search go on after a failure |
//! | `PODSIM_REPLAY` | the file that a failure saved; its test runs once, with that seed and those faults |
//! | `PODSIM_FAILURES` | the folder for those files, in place of `target/podsim` |
//! | `PODSIM_LOG` | the log lines that a failure shows: `off`, `error`, `warn`, `info` (the default) or `debug` |
//! | `PODSIM_HTML`, `PODSIM_TRACE` | a folder in which each test leaves a page, or a trace, of its failure or its first seed |

mod bundled;
mod cluster;
mod controller;
#[cfg(feature = "evict")]
pub mod evict;
mod exhibits;
mod failure;
mod plan;
mod platform;
mod recording;
mod saved;
mod scenario;
mod sim;

#[doc(hidden)]
pub use bundled::registry;
pub use cluster::Cluster;
pub use controller::{Controller, ControllerOutput};
pub use failure::Failure;
pub use podsim_scenario::timeline::{Entry as TimelineEntry, Timeline};
pub use podsim_sim::{
    Connection, ConnectionBody, FailureKind, LogLine, State, Write,
    explore::Summary,
    faults::{CrashPoint, Fault, FaultKind, Faults, PodDeath, Strike, Verb},
};
#[doc(inline)]
pub use podsim_story as story;
pub use recording::Recording;
pub use sim::Sim;

/// proptest strategies, behind the feature `proptest`.
///
/// Save a generated scenario as a file, and [`Sim::run_scenario`] plays it beside your controllers.
/// Or hand a generated story's parts to [`Sim::cluster`] and [`Cluster::steps`].
#[cfg(feature = "proptest")]
pub mod strategies {
    pub use podsim_scenario::generate::{ScenarioText, behavior, scenario, story};
}

/// Any error, so that a test can use `?` on whatever it calls.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// What a test, and each of its steps, returns.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;
