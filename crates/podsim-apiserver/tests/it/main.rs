//! The API server, tested through its public interface.

#![allow(clippy::unwrap_used, reason = "a helper of the tests may panic as they do")]

mod admission;
mod conversion;
mod custom_resources;
mod differential;
mod history;
mod kinds;
mod kube_runtime;
mod malformed;
mod patches;
mod pod_status;
mod rbac;
mod stored_only;
mod streams;
mod support;
