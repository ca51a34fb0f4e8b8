//! Admission from outside the server, as webhooks and policies do it.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use crate::{ApiError, ApiServer, Caller, Resource, Subresource, Target, write::ServedTarget};

/// Sees a write before it is stored. The server calls it with no lock on its store, so it may wait,
/// and may read the cluster. If the object changes meanwhile, the write starts again.
///
/// Whoever writes also polls the plugin, and a cluster holds its own lock while it does. So a plugin
/// leaves logs, exec and calls on the cluster to another task, as a webhook's server does.
pub trait Admission: Send + Sync {
    /// Whether the plugin wants to see calls to this endpoint.
    fn matches(&self, resource: &Resource, subresource: Option<Subresource>) -> bool;

    /// May change `request.object`, before the kind's own rules apply.
    ///
    /// # Errors
    /// An error refuses the call.
    fn mutate<'a>(&'a self, request: &'a mut AdmissionRequest) -> Admitted<'a>;

    /// Sees the object as it would be stored. A change to it has no effect.
    ///
    /// # Errors
    /// An error refuses the call.
    fn validate<'a>(&'a self, request: &'a mut AdmissionRequest) -> Admitted<'a>;
}

type Admitted<'a> = BoxFuture<'a, Result<(), ApiError>>;

/// What a plugin is asked about.
#[derive(Debug)]
#[non_exhaustive]
pub struct AdmissionRequest {
    /// Who makes the call.
    pub caller: Caller,
    /// The endpoint. A create has its object's name here, once that is known.
    pub target: Target,
    /// What becomes of the object.
    pub operation: AdmissionOperation,
    /// The new object, of the endpoint's type. It is null for a deletion.
    pub object: Value,
    /// The stored object. It is null unless one is updated or deleted.
    pub old_object: Value,
    /// Whether nothing will be stored.
    pub dry_run: bool,
    /// The plugin adds here what the client should be warned of.
    pub warnings: Vec<String>,
}

/// The operations that a webhook's rules can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named as in Kubernetes")]
pub enum AdmissionOperation {
    Create,
    Update,
    Delete,
    Connect,
}

impl AdmissionRequest {
    pub(crate) fn new(
        caller: &Caller,
        target: &ServedTarget<'_>,
        operation: AdmissionOperation,
    ) -> Self {
        Self {
            caller: caller.clone(),
            target: target.to_target(),
            operation,
            object: Value::Null,
            old_object: Value::Null,
            dry_run: false,
            warnings: Vec::new(),
        }
    }
}

/// The plugins that match one endpoint.
#[derive(Default)]
pub(crate) struct Plugins(Vec<Arc<dyn Admission>>);

/// Which of its two calls each plugin gets.
#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Mutate,
    Validate,
}

impl Plugins {
    pub fn of(server: &ApiServer, target: &ServedTarget<'_>) -> Self {
        let mut plugins = server.state().plugins.clone();
        plugins.retain(|plugin| plugin.matches(&target.resource, target.subresource));
        Self(plugins)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub async fn call(&self, phase: Phase, request: &mut AdmissionRequest) -> Result<(), ApiError> {
        for plugin in &self.0 {
            match phase {
                Phase::Mutate => plugin.mutate(request).await?,
                Phase::Validate => plugin.validate(request).await?,
            }
        }
        Ok(())
    }
}
