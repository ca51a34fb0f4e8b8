//! A Kubernetes API server in memory, as a tower service.
//!
//! [`ApiServer`] answers HTTP requests, in process or on a socket. A [`Writer`] takes the same write
//! path without HTTP. Objects are JSON throughout; what is special to a kind is in its strategy.
//!
//! ```
//! use podsim_apiserver::{ApiServer, Config, ResourceId, Seed};
//!
//! let clock = podsim_kube::Clock::wall();
//! let server = ApiServer::new(Config { clock, seed: Seed::default(), bare: true });
//! let pod = serde_json::json!({
//!     "metadata": {"name": "web"},
//!     "spec": {"containers": [{"name": "main", "image": "web:1"}]},
//! });
//! let stored = server.writer("me").create(&ResourceId::PODS, "default", pod)?;
//! assert_eq!(stored.value()["spec"]["restartPolicy"], "Always");
//! # Ok::<(), podsim_apiserver::ApiError>(())
//! ```
//!
//! This crate is internal to podsim: its API may change in any release.

mod admission;
mod bootstrap;
mod containers;
mod crd;
mod error;
mod fields;
mod http;
mod json;
mod kinds;
mod object;
mod openapi;
mod protobuf;
mod rbac;
mod registry;
mod resource;
mod schema;
mod seed;
mod server;
mod store;
mod strategic;
mod strategy;
mod validation;
mod write;
mod writer;

pub use self::http::{Body, Call, Response, Verb};
pub use containers::{Containers, ExecOutput, LogLine};
pub use error::{ApiError, Details, FieldError};
pub use object::{Meta, Object, Owner};
pub use protobuf::protobuf_to_json;
pub use resource::{Resource, ResourceId, Subresource};
pub use schema::{Misfit, misfits, restore_omitted};
pub use seed::{Seed, Stream};
pub use server::{ApiServer, Config};
pub use store::{Change, ChangeKind, Changes};
pub use strategic::{ThreeWayPatch, three_way_patch};
pub use write::{DeleteOptions, Patch, Propagation};
pub use writer::Writer;

/// The largest request body, as on a real server.
const MAX_BODY_BYTES: usize = 3 << 20;
