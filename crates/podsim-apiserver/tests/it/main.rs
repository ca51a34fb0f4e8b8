//! The API server, tested through its public interface.

mod custom_resources;
mod differential;
mod history;
mod kinds;
mod kube_runtime;
mod malformed;
mod patches;
mod rbac;
mod streams;
mod support;
