//! Reading a request's body as the kind that its endpoint speaks.

use serde_json::Value;

use super::{ServedTarget, Write, strictness};
use crate::{
    ApiError, FieldValidation, KubeVersion, ServedResource, Subresource,
    json::Json,
    schema::{DecodeError, Schema},
};

/// The kind that an endpoint reads and writes: the resource's own, except on a few subresources.
pub(crate) struct View<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    version: KubeVersion,
    /// The resource, if the kind is its own.
    pub(super) resource: Option<&'a ServedResource>,
}

/// Why a body could not be decoded.
#[derive(Debug, thiserror::Error)]
pub(super) enum Undecodable {
    #[error(transparent)]
    Malformed(#[from] DecodeError),
    /// It has unknown or repeated fields, and the request asked for strictness.
    #[error("{0}")]
    Strict(String),
}

impl<'a> View<'a> {
    pub fn new(resource: &'a ServedResource, subresource: Option<Subresource>) -> Self {
        let (api_version, kind) = resource.type_at(subresource);
        let own = Some(resource).filter(|_| (api_version, kind) == resource.type_at(None));
        Self { api_version, kind, version: resource.kube_version, resource: own }
    }

    pub(super) fn of(target: &'a ServedTarget<'_>) -> Self {
        Self::new(&target.resource, target.subresource)
    }

    pub fn group_and_version(&self) -> (&'a str, &'a str) {
        self.api_version.split_once('/').unwrap_or(("", self.api_version))
    }

    pub fn schema(&self) -> Result<Schema, ApiError> {
        match self.resource {
            Some(resource) => Ok(resource.schema().clone()),
            None => Schema::builtin(self.version, self.api_version, self.kind)
                .ok_or_else(ApiError::no_such_path),
        }
    }

    /// Fills in `apiVersion` and `kind`, and refuses another type than the endpoint's.
    pub(super) fn check_type(&self, body: &mut Value) -> Result<(), ApiError> {
        let is_custom = self.resource.is_some_and(|resource| resource.is_custom);
        if !body.is_object()
            || [&body["kind"], &body["apiVersion"]].iter().any(|v| !v.is_null() && !v.is_string())
        {
            return Err(ApiError::bad_request(format!(
                "the object provided is unrecognized (must be of type {}): couldn't get version/kind; json parse \
                 error: the body is not an object with a kind and an apiVersion",
                self.kind
            )));
        }
        if is_custom && body["kind"].text().is_empty() {
            return Err(ApiError::bad_request(format!(
                "the object provided is unrecognized (must be of type {}): Object 'Kind' is missing in '{body}'",
                self.kind
            )));
        }
        for (key, own) in [("apiVersion", self.api_version), ("kind", self.kind)] {
            if body[key].text().is_empty() && !is_custom {
                body.set(key, own);
            }
        }
        // Old clients still evict with the beta version.
        if self.kind == "Eviction" && body["apiVersion"] == "policy/v1beta1" {
            body.set("apiVersion", self.api_version);
        }
        let (api_version, kind) = (body["apiVersion"].text(), body["kind"].text());
        if api_version == self.api_version && (kind == self.kind || is_custom) {
            return Ok(());
        }
        let version = api_version.rsplit('/').next().unwrap_or_default();
        let is_built_in = Schema::builtin(self.version, api_version, kind).is_some();
        let cause = if is_custom || kind == self.kind && is_built_in {
            return Err(ApiError::bad_request(format!(
                "the API version in the data ({api_version}) does not match the expected API version ({})",
                self.api_version
            )));
        } else if is_built_in {
            let package =
                self.group_and_version().0.split('.').next().filter(|group| !group.is_empty());
            format!(
                "converting ({version}.{kind}) to ({}.{}): unknown conversion",
                package.unwrap_or("core"),
                self.kind
            )
        } else {
            format!(
                "no kind {kind:?} is registered for version {api_version:?} in scheme \"pkg/api/legacyscheme/scheme.go:30\""
            )
        };
        Err(self.cannot_handle(body, &cause))
    }

    /// Decodes and defaults what a plugin has changed. As on a real server, unknown fields go in silence.
    pub(super) fn decode_mutated(&self, object: &mut Value) -> Result<(), ApiError> {
        self.check_type(object).map_err(ApiError::internal)?;
        self.decode(&self.schema()?, object).map_err(ApiError::internal)?;
        self.default(object);
        object.set_default("metadata", serde_json::Map::new());
        Ok(())
    }

    fn decode(&self, schema: &Schema, object: &mut Value) -> Result<Vec<String>, DecodeError> {
        match self.resource {
            Some(resource) => resource.strategy.decode(object, schema),
            None => schema.decode(object),
        }
    }

    pub(super) fn default(&self, object: &mut Value) {
        self.resource.iter().for_each(|resource| resource.strategy.default(object));
    }

    fn cannot_handle(&self, body: &Value, cause: &str) -> ApiError {
        let version = body["apiVersion"].text().rsplit('/').next().unwrap_or_default();
        let kind = body["kind"].text();
        ApiError::bad_request(format!(
            "{kind} in version {version:?} cannot be handled as a {}: {cause}",
            self.kind
        ))
    }
}

impl Write<'_> {
    /// Decodes and defaults the body of a create or an update.
    pub(super) fn decode_body(
        &mut self,
        view: &View<'_>,
        body: &mut Value,
    ) -> Result<(), ApiError> {
        view.check_type(body)?;
        self.decode(view, &view.schema()?, body)
            .map_err(|cause| view.cannot_handle(body, &cause.to_string()))?;
        view.default(body);
        Ok(())
    }

    /// Decodes a JSON object, which afterwards has `metadata`.
    pub(super) fn decode(
        &mut self,
        view: &View<'_>,
        schema: &Schema,
        object: &mut Value,
    ) -> Result<(), Undecodable> {
        let unknown = view.decode(schema, object)?;
        match self.options.field_validation {
            FieldValidation::Strict => {
                if let Some(refusal) = strictness::refusal(&self.options.flaws, unknown) {
                    return Err(Undecodable::Strict(refusal));
                }
            }
            FieldValidation::Warn => {
                self.cx.warn_of_all(strictness::warnings(&self.options.flaws, unknown))
            }
            FieldValidation::Ignore => {}
        }
        object.set_default("metadata", serde_json::Map::new());
        Ok(())
    }
}
