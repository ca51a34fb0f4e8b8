//! What fields each kind has, and reading request bodies as the real server's Go types would.

mod body;
mod custom;
mod decode;
mod error;
pub(crate) mod go;
mod misfits;
mod omitted;
mod scalars;
mod table;
mod types;

use std::sync::{Arc, OnceLock};

use serde_json::Value;

pub(crate) use self::{
    body::{Body, MAX_FINDINGS, SyntaxError, parse_json, strict_findings},
    error::DecodeError,
    table::Definition,
    types::{Field, List, ListKind, Members, Raw, Scalar, Shape, Type},
};
pub use self::{
    misfits::{Misfit, misfits},
    omitted::restore_omitted,
};
use crate::KubeVersion;

/// The type of one kind's objects.
#[derive(Clone)]
pub(crate) struct Schema {
    root: Arc<Type>,
    /// The `openAPIV3Schema` of a custom resource.
    declared: Option<Arc<Value>>,
    zero: Arc<OnceLock<Value>>,
}

impl Schema {
    /// The schema of a built-in kind. `DeleteOptions` belongs to every group.
    pub(crate) fn builtin(version: KubeVersion, api_version: &str, kind: &str) -> Option<Self> {
        let root = Type::of(Definition::of_kind(version, api_version, kind)?);
        Some(Self { root: Arc::new(root), declared: None, zero: Arc::default() })
    }

    /// The schema of a custom resource, from its `openAPIV3Schema`.
    pub(crate) fn custom(schema: &Value) -> Self {
        Self {
            root: Arc::new(custom::resource_type(schema)),
            declared: Some(Arc::new(schema.clone())),
            zero: Arc::default(),
        }
    }

    pub(crate) fn root(&self) -> &Type {
        &self.root
    }

    pub(crate) fn is_custom(&self) -> bool {
        self.declared.is_some()
    }

    pub(crate) fn declared(&self) -> Option<&Value> {
        self.declared.as_deref()
    }

    /// Turns `object` into what the real server has after decoding it and encoding it again, and
    /// returns the paths of the unknown fields that it dropped. Of a custom resource, only the
    /// metadata has a Go type.
    pub(crate) fn decode(&self, object: &mut Value) -> Result<Vec<String>, DecodeError> {
        if self.is_custom() {
            decode_metadata(object)
        } else {
            decode::run(object, &self.root, None)
        }
    }

    /// As [`Self::decode`], for only the status of a built-in kind.
    pub(crate) fn decode_status(&self, status: &mut Value) -> Result<Vec<String>, DecodeError> {
        decode::run(status, self.root.member("status"), Some("status"))
    }

    /// The object that Go starts from: it has only the fields that are never left out.
    pub(crate) fn zero(&self) -> &Value {
        self.zero.get_or_init(|| self.root.zero())
    }
}

/// As [`Schema::decode`], for only the `metadata` of an object.
pub(crate) fn decode_metadata(object: &mut Value) -> Result<Vec<String>, DecodeError> {
    match object.get_mut("metadata") {
        Some(metadata) => decode::run(metadata, &Type::metadata(), Some("metadata")),
        None => Ok(Vec::new()),
    }
}
