//! NamespaceLifecycle: nothing is created in a namespace that is missing or on its way out.

use crate::{ApiError, FieldError, ResourceId, write::WriteContext};

pub(crate) fn namespace_takes_content(
    resource: &ResourceId,
    namespace: &str,
    name: &str,
    cx: &WriteContext<'_>,
) -> Result<(), ApiError> {
    let stored = cx.get(&ResourceId::NAMESPACES, "", namespace);
    if !stored
        .ok_or_else(|| ApiError::not_found(&ResourceId::NAMESPACES, namespace))?
        .meta
        .is_terminating()
    {
        return Ok(());
    }
    let cause = format!(
        "unable to create new content in namespace {namespace} because it is being terminated"
    );
    Err(ApiError::forbidden(resource, name, cause).caused_by(FieldError {
        reason: "NamespaceTerminating",
        message: format!("namespace {namespace} is being terminated"),
        field: "metadata.namespace".to_owned(),
    }))
}
