//! A warm pool of pods that never hands out a dirty one.
//!
//! A `Pool` keeps pods running. A `BatchSandbox` borrows some, and gives them back. A [`Handler`]
//! then makes each fit for the next borrower, or has it deleted. The resources and the three
//! strategies [`Delete`], [`Restart`] and [`Noop`] follow
//! [OpenSandbox](https://github.com/opensandbox-group/OpenSandbox).
//!
//! ```no_run
//! use podsim_recycle::{Error, Handler, PoolController, Request, Status};
//!
//! /// Keeps a pod unless its borrower has marked it.
//! struct UnlessSoiled;
//!
//! impl Handler for UnlessSoiled {
//!     async fn try_recycle(&self, request: Request<'_>) -> Result<Status, Error> {
//!         let labels = request.pod.and_then(|pod| pod.metadata.labels.as_ref());
//!         Ok(match labels.is_some_and(|labels| labels.contains_key("soiled")) {
//!             true => Status::failed("the borrower has soiled it"),
//!             false => Status::succeeded("it is clean"),
//!         })
//!     }
//! }
//!
//! # async fn example() -> Result<(), kube::Error> {
//! let client = kube::Client::try_default().await?;
//! PoolController::new(client).strategy("UnlessSoiled", UnlessSoiled).run().await;
//! # Ok(()) }
//! ```
//!
//! # The pod is the lock
//! A pod is claimed, by a conditional write, before a sandbox hears of it. The claim is cleared only
//! when the handler has succeeded and the sandbox says so. Free means unclaimed, so a crash, a lost
//! answer or a stale cache cannot lend a pod twice.
//!
//! Two instances may overlap, as they do in a rollout. They take turns on a returned pod, so neither
//! restarts one that is lent again. A create takes no precondition, so between them they can exceed
//! `poolMax` until the surplus is trimmed.

mod controller;
mod handler;
mod model;
mod plan;
mod restart;

pub use controller::PoolController;
pub use handler::{Delete, Error, Handler, Noop, Request, State, Status};
pub use restart::Restart;

/// The definitions of `Pool` and `BatchSandbox`, in YAML.
pub const CRDS: &str = include_str!("../deploy/crds.yaml");

/// The service account `recycle` in the namespace `recycle-system`, with no more rights than the
/// controller needs, in YAML.
pub const RBAC: &str = include_str!("../deploy/rbac.yaml");
