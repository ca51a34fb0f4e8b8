//! A Kubernetes API server in memory, as a tower service.
//!
//! [`ApiServer`] answers [`Call`]s, and HTTP requests in process or on a socket. A [`Writer`] builds
//! calls without HTTP. Objects are JSON throughout; what is special to a kind is in its strategy.
//! An [`Admission`] plugin and a [`Converter`] can make a write wait, change it or refuse it.
//!
//! ```
//! use podsim_apiserver::{ApiServer, Config, ResourceId};
//!
//! let server = ApiServer::new(Config::bare(podsim_kube::Clock::wall()));
//! let pod = serde_json::json!({
//!     "metadata": {"name": "web"},
//!     "spec": {"containers": [{"name": "main", "image": "web:1"}]},
//! });
//! let stored = server.writer("me").create(&ResourceId::PODS, "default", pod).poll_once()?;
//! assert_eq!(stored.value()["spec"]["restartPolicy"], "Always");
//! # Ok::<(), podsim_apiserver::ApiError>(())
//! ```
//!
//! This crate is internal to podsim: its API may change in any release.

mod admission;
mod bootstrap;
mod containers;
mod conversion;
mod crd;
mod fields;
mod handlers;
mod http;
mod kinds;
mod openapi;
mod protobuf;
mod rbac;
mod registry;
mod schema;
mod served;
mod server;
mod store;
mod strategic;
mod strategy;
mod validation;
mod write;
mod writer;

pub use self::http::decode;
pub use admission::{Admission, AdmissionOperation, AdmissionRequest};
pub use containers::{Containers, ExecOutput, Execution, LogLine};
pub use conversion::Converter;
pub use podsim_api::*;
pub use registry::built_in_kinds;
pub use schema::{Misfit, misfits, restore_omitted};
use served::ServedResource;
pub use server::{ApiServer, Config};
pub use strategic::{ThreeWayPatch, three_way_patch};
pub use writer::{Gate, PendingWrite, Writer};
