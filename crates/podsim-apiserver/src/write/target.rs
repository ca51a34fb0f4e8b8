//! What the path of a call names, as this server serves it.

use std::sync::Arc;

use serde_json::Value;

use crate::{ApiError, ApiServer, ResourceId, ServedResource, Subresource, Target, json::Json};

pub(super) const OTHER_NAMESPACE: &str =
    "the namespace of the provided object does not match the namespace sent on the request";

#[derive(Clone)]
pub(crate) struct ServedTarget<'a> {
    pub resource: Arc<ServedResource>,
    /// Empty for a cluster-scoped object.
    pub namespace: &'a str,
    /// Empty for a create.
    pub name: &'a str,
    pub subresource: Option<Subresource>,
}

impl<'a> ServedTarget<'a> {
    /// A target in the resource's preferred version.
    pub fn of(
        server: &ApiServer,
        resource: &ResourceId,
        namespace: &'a str,
        name: &'a str,
    ) -> Result<Self, ApiError> {
        let resource = server.state().registry.preferred(resource).cloned();
        let resource = resource.ok_or_else(ApiError::no_such_path)?;
        let namespace = if resource.namespaced { namespace } else { "" };
        Ok(Self { resource, namespace, name, subresource: None })
    }

    pub fn to_target(&self) -> Target {
        Target {
            resource: self.resource.resource.clone(),
            namespace: self.namespace.to_owned(),
            name: self.name.to_owned(),
            subresource: self.subresource,
        }
    }

    pub fn through(self, subresource: Option<Subresource>) -> Self {
        Self { subresource, ..self }
    }

    pub fn not_found(&self) -> ApiError {
        ApiError::not_found(&self.resource.id, self.name)
    }

    /// Fills in the object's namespace, and refuses an object that the URL does not name.
    pub(super) fn claim(&self, object: &mut Value) -> Result<(), ApiError> {
        let metadata = &mut object["metadata"];
        let (name, namespace) = (metadata["name"].text(), metadata["namespace"].text());
        if self.resource.namespaced && !namespace.is_empty() && namespace != self.namespace {
            return Err(ApiError::bad_request(OTHER_NAMESPACE));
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
