//! The one path that every write takes, from HTTP or from a built-in component: decode, default,
//! track fields, admit, prepare, validate, store, notify.
//!
//! An [`Operation`] holds the server's lock, so a write never races another.

mod create;
mod current;
mod delete;
mod patch;
mod pod_status;
mod scale;
mod strictness;
mod tracking;
mod update;
mod view;

use std::sync::Arc;

pub(crate) use delete::Deleted;
pub use delete::{DeleteOptions, Propagation};
pub use patch::Patch;
use podsim_kube::jiff::Timestamp;
use serde_json::Value;
pub(crate) use strictness::Flaws;
use tracking::Tracked;
pub(crate) use view::View;

use crate::{
    ApiError, FieldError, Object, Resource, ResourceId, Stream, Subresource, crd, json::Json,
    object::Part, server::State,
};

/// etcd's default limit.
const LARGEST_OBJECT_BYTES: usize = 1536 << 10;

/// What the URL of a write names.
#[derive(Clone)]
pub(crate) struct Target<'a> {
    pub resource: Arc<Resource>,
    /// Empty for a cluster-scoped object.
    pub namespace: &'a str,
    /// Empty for a create.
    pub name: &'a str,
    pub subresource: Option<Subresource>,
}

impl Target<'_> {
    pub fn through(self, subresource: Option<Subresource>) -> Self {
        Self { subresource, ..self }
    }

    fn not_found(&self) -> ApiError {
        ApiError::not_found(&self.resource.id, self.name)
    }

    /// Fills in the object's namespace, and refuses an object that the URL does not name.
    fn claim(&self, object: &mut Value) -> Result<(), ApiError> {
        let metadata = &mut object["metadata"];
        let (name, namespace) = (metadata["name"].text(), metadata["namespace"].text());
        if self.resource.namespaced && !namespace.is_empty() && namespace != self.namespace {
            return Err(ApiError::bad_request(
                "the namespace of the provided object does not match the namespace sent on the request",
            ));
        }
        if !self.name.is_empty() && name.is_empty() {
            return Err(ApiError::bad_request(format!(
                "the name of the object ({} based on URL) was undeterminable: name must be provided",
                self.name
            )));
        }
        if !self.name.is_empty() && name != self.name {
            return Err(ApiError::bad_request(format!(
                "the name of the object ({name}) does not match the name on the URL ({})",
                self.name
            )));
        }
        metadata.set("namespace", self.resource.namespaced.then_some(self.namespace));
        Ok(())
    }
}

/// What to do about unknown and repeated fields.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum FieldValidation {
    Ignore,
    #[default]
    Warn,
    Strict,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct WriteOptions {
    pub manager: String,
    pub dry_run: bool,
    pub field_validation: FieldValidation,
    pub flaws: Flaws,
}

/// The result of an update or a patch, which may have created the object.
pub(crate) struct Updated {
    pub object: Arc<Object>,
    pub created: bool,
}

/// One request's writes.
pub(crate) struct Operation<'a> {
    pub(crate) state: &'a mut State,
    pub(crate) options: &'a WriteOptions,
    pub(crate) writer: &'a Arc<str>,
    pub now: Timestamp,
    /// Starts as the request says; an eviction's body can also set it.
    pub dry_run: bool,
    pub(crate) warnings: Vec<String>,
}

impl Operation<'_> {
    /// A target in the resource's preferred version.
    pub fn target<'t>(
        &self,
        resource: &ResourceId,
        namespace: &'t str,
        name: &'t str,
    ) -> Result<Target<'t>, ApiError> {
        let resource =
            self.state.registry.preferred(resource).ok_or_else(ApiError::no_such_path)?.clone();
        let namespace = if resource.namespaced { namespace } else { "" };
        Ok(Target { resource, namespace, name, subresource: None })
    }

    pub fn get(&self, resource: &ResourceId, namespace: &str, name: &str) -> Option<Arc<Object>> {
        self.state.store.get(resource, namespace, name).cloned()
    }

    pub fn list(
        &self,
        resource: &ResourceId,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        self.state.store.list(resource, namespace)
    }

    /// Whether the server runs without a cluster, and so without the ServiceAccount admission plugin.
    pub fn is_bare(&self) -> bool {
        self.state.bare
    }

    pub fn rng(&mut self) -> &mut Stream {
        &mut self.state.rng
    }

    /// Adds a `Warning` header to the answer.
    pub fn warn(&mut self, text: impl Into<String>) {
        let text = text.into();
        if !self.warnings.contains(&text) {
            self.warnings.push(text);
        }
    }

    /// Creates a binding or an eviction.
    pub fn act(&mut self, target: &Target<'_>, mut body: Value) -> Result<(), ApiError> {
        let subresource = target.subresource.ok_or_else(ApiError::no_such_path)?;
        self.decode_body(&View::of(target), &mut body)?;
        target.resource.strategy.act(subresource, target.namespace, target.name, &body, self)
    }

    /// Stores an object as it stands, with the next resourceVersion: no admission, validation or field tracking.
    pub fn store(&mut self, resource: &ResourceId, object: Value) -> Arc<Object> {
        self.commit(self.next_version(resource, object.into()))
    }

    /// Like [`Self::store`], for what a client may have made too large.
    fn store_if_it_fits(
        &mut self,
        resource: &ResourceId,
        object: Tracked,
    ) -> Result<Arc<Object>, ApiError> {
        self.commit_if_it_fits(self.next_version(resource, object))
    }

    /// Like [`Self::store`], for the next version of `stored` with other JSON for some parts.
    pub fn store_parts(
        &mut self,
        stored: &Object,
        values: &[(Part, &[u8])],
    ) -> Result<Arc<Object>, ApiError> {
        let next = self.state.store.revision() + 1;
        let revision = if self.dry_run { stored.meta.resource_version } else { next };
        self.commit_if_it_fits(Arc::new(stored.revised(revision, values)))
    }

    fn commit_if_it_fits(&mut self, object: Arc<Object>) -> Result<Arc<Object>, ApiError> {
        if object.json.len() > LARGEST_OBJECT_BYTES {
            return Err(ApiError::new(500, "", "etcdserver: request is too large"));
        }
        Ok(self.commit(object))
    }

    fn next_version(&self, resource: &ResourceId, tracked: Tracked) -> Arc<Object> {
        let Tracked { mut object, entries } = tracked;
        if !self.dry_run {
            object["metadata"]
                .set("resourceVersion", (self.state.store.revision() + 1).to_string());
        }
        Arc::new(Object::with_entries(resource.clone(), &object, entries.as_deref()))
    }

    fn commit(&mut self, object: Arc<Object>) -> Arc<Object> {
        if !self.dry_run {
            self.state.store.put(object.clone(), self.now, self.writer.clone());
            crd::follow_write(self, &object);
        }
        object
    }

    fn remove(&mut self, object: &Arc<Object>) -> Arc<Object> {
        if self.dry_run {
            return object.clone();
        }
        let object = self.state.store.remove(object, self.now, self.writer.clone());
        crd::follow_removal(self, &object);
        object
    }

    fn current(&self, target: &Target<'_>) -> Option<Arc<Object>> {
        self.get(&target.resource.stored_as, target.namespace, target.name)
    }
}

/// Fails if validation has found anything.
fn refuse(resource: &Resource, name: &str, faults: Vec<FieldError>) -> Result<(), ApiError> {
    if faults.is_empty() {
        return Ok(());
    }
    Err(ApiError::invalid(resource.stored_as.group(), &resource.kind, name, faults))
}
