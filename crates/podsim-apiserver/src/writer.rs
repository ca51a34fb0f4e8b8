//! The write path without HTTP, for the cluster's own components.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    ApiError, ApiServer, DeleteOptions, Object, Patch, ResourceId, Subresource,
    json::Json,
    write::{Operation, WriteOptions},
};

type Written = Result<Arc<Object>, ApiError>;

/// Writes as one field manager. The namespace of a cluster-scoped object is the empty string.
#[derive(Clone)]
pub struct Writer {
    server: ApiServer,
    options: WriteOptions,
}

impl Writer {
    pub(crate) fn new(server: ApiServer, manager: &str) -> Self {
        Self {
            server,
            options: WriteOptions { manager: manager.to_owned(), ..WriteOptions::default() },
        }
    }

    fn run<T>(
        &self,
        write: impl FnOnce(&mut Operation<'_>) -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        self.server.write(&self.options, write).0
    }

    /// Stores an object from a dump with its UID, timestamps and status, in place of any of its
    /// name. It is decoded and defaulted, but neither admitted nor validated.
    pub fn restore(&self, resource: &ResourceId, namespace: &str, object: Value) -> Written {
        let name = object["metadata"]["name"].text().to_owned();
        self.run(|operation| {
            operation.restore(&operation.target(resource, namespace, &name)?, object)
        })
    }

    /// Creates an object. `apiVersion` and `kind` may be left out.
    pub fn create(&self, resource: &ResourceId, namespace: &str, object: Value) -> Written {
        self.run(|operation| operation.create(&operation.target(resource, namespace, "")?, object))
    }

    /// Replaces an object; its `uid` and `resourceVersion`, if it has them, are preconditions.
    pub fn update(&self, resource: &ResourceId, namespace: &str, object: Value) -> Written {
        let name = object["metadata"]["name"].text().to_owned();
        self.run(|operation| {
            Ok(operation.replace(&operation.target(resource, namespace, &name)?, object)?.object)
        })
    }

    /// Changes the latest version of an object, through `subresource` if one is given. `edit` must not call the server.
    pub fn edit(
        &self,
        resource: &ResourceId,
        namespace: &str,
        name: &str,
        subresource: Option<Subresource>,
        edit: impl FnOnce(&mut Value),
    ) -> Written {
        self.run(|operation| {
            operation.edit(&operation.target(resource, namespace, name)?.through(subresource), edit)
        })
    }

    /// Replaces the whole status of an object.
    pub fn update_status(
        &self,
        resource: &ResourceId,
        namespace: &str,
        name: &str,
        status: Value,
    ) -> Written {
        self.run(|operation| {
            let target = operation.target(resource, namespace, name)?;
            operation.replace_status(&target.through(Some(Subresource::Status)), status)
        })
    }

    /// Patches an object, through `subresource` if one is given.
    pub fn patch(
        &self,
        resource: &ResourceId,
        namespace: &str,
        name: &str,
        subresource: Option<Subresource>,
        patch: Patch,
    ) -> Written {
        self.run(|operation| {
            Ok(operation
                .patch(&operation.target(resource, namespace, name)?.through(subresource), patch)?
                .object)
        })
    }

    /// Asks for an object's deletion, and returns its last version.
    pub fn delete(
        &self,
        resource: &ResourceId,
        namespace: &str,
        name: &str,
        options: &DeleteOptions,
    ) -> Written {
        self.run(|operation| {
            Ok(operation.delete(&operation.target(resource, namespace, name)?, options)?.object)
        })
    }

    /// Binds a pod to a node.
    pub fn bind(&self, namespace: &str, pod: &str, node: &str) -> Result<(), ApiError> {
        let binding = json!({"metadata": {"name": pod}, "target": {"kind": "Node", "name": node}});
        self.act(Subresource::Binding, namespace, pod, binding)
    }

    /// Evicts a pod, if its disruption budget allows.
    pub fn evict(&self, namespace: &str, pod: &str) -> Result<(), ApiError> {
        self.act(Subresource::Eviction, namespace, pod, json!({"metadata": {"name": pod}}))
    }

    fn act(
        &self,
        subresource: Subresource,
        namespace: &str,
        pod: &str,
        body: Value,
    ) -> Result<(), ApiError> {
        self.run(|operation| {
            operation.act(
                &operation.target(&ResourceId::PODS, namespace, pod)?.through(Some(subresource)),
                body,
            )
        })
    }
}
