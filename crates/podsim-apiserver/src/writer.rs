//! The write path without HTTP, for the cluster's own components.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    Answer, ApiError, ApiServer, Call, DeleteOptions, Object, Op, Patch, ResourceId, Subresource,
    WriteOp, WriteOptions,
    json::Json,
    write::{ServedTarget, Write, without_waiting},
};

type Written = Result<Arc<Object>, ApiError>;

/// Builds calls for one field manager. The namespace of a cluster-scoped object is the empty string.
///
/// # Errors
/// Each method fails with the refusal that a client would get over HTTP.
#[derive(Clone)]
pub struct Writer {
    server: ApiServer,
    options: WriteOptions,
}

impl Writer {
    pub(crate) fn new(server: ApiServer, manager: &str) -> Self {
        Self {
            server,
            options: WriteOptions { manager: manager.into(), ..WriteOptions::default() },
        }
    }

    /// Stores an object from a dump with its UID, timestamps and status, in place of any of its
    /// name. It is decoded and defaulted, but neither admitted nor validated.
    pub fn restore(&self, resource: &ResourceId, namespace: &str, object: Value) -> Written {
        let name = object["metadata"]["name"].text().to_owned();
        let target = ServedTarget::of(&self.server, resource, namespace, &name)?;
        without_waiting(
            self.server.serially(async { self.write(&target).restore(&target, object) }),
        )
    }

    /// Creates an object. `apiVersion` and `kind` may be left out.
    pub fn create(&self, resource: &ResourceId, namespace: &str, object: Value) -> Written {
        let target = ServedTarget::of(&self.server, resource, namespace, "")?;
        without_waiting(self.call_for_object(target, WriteOp::Create(object)))
    }

    /// Replaces an object; its `uid` and `resourceVersion`, if it has them, are preconditions.
    pub fn update(&self, resource: &ResourceId, namespace: &str, object: Value) -> Written {
        let name = object["metadata"]["name"].text().to_owned();
        let target = ServedTarget::of(&self.server, resource, namespace, &name)?;
        without_waiting(self.call_for_object(target, WriteOp::Update(object)))
    }

    /// Changes the latest version of an object, through `subresource` if one is given. It is a
    /// conflict if another write overtakes this one.
    pub fn edit(
        &self,
        resource: &ResourceId,
        namespace: &str,
        name: &str,
        subresource: Option<Subresource>,
        edit: impl FnOnce(&mut Value),
    ) -> Written {
        let target =
            ServedTarget::of(&self.server, resource, namespace, name)?.through(subresource);
        // As a get and an update, this would parse the object twice.
        without_waiting(self.server.serially(self.write(&target).edit(&target, edit)))
    }

    /// Replaces the whole status of an object.
    pub fn update_status(
        &self,
        resource: &ResourceId,
        namespace: &str,
        name: &str,
        status: Value,
    ) -> Written {
        let target = ServedTarget::of(&self.server, resource, namespace, name)?;
        let target = target.through(Some(Subresource::Status));
        without_waiting(self.call_for_object(target, WriteOp::UpdateStatus(status)))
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
        let target =
            ServedTarget::of(&self.server, resource, namespace, name)?.through(subresource);
        without_waiting(self.call_for_object(target, WriteOp::Patch(patch)))
    }

    /// Asks for an object's deletion, and returns its last version.
    pub fn delete(
        &self,
        resource: &ResourceId,
        namespace: &str,
        name: &str,
        options: &DeleteOptions,
    ) -> Written {
        let target = ServedTarget::of(&self.server, resource, namespace, name)?;
        without_waiting(self.call_for_object(target, WriteOp::Delete(options.clone())))
    }

    /// Binds a pod to a node.
    pub fn bind(&self, namespace: &str, pod: &str, node: &str) -> Result<(), ApiError> {
        let binding = json!({"metadata": {"name": pod}, "target": {"kind": "Node", "name": node}});
        let target = ServedTarget::of(&self.server, &ResourceId::PODS, namespace, pod)?;
        let target = target.through(Some(Subresource::Binding));
        without_waiting(self.call(target, WriteOp::Create(binding))).map(drop)
    }

    /// Evicts a pod, if its disruption budget allows.
    pub fn evict(&self, namespace: &str, pod: &str) -> Result<(), ApiError> {
        let target = ServedTarget::of(&self.server, &ResourceId::PODS, namespace, pod)?;
        let target = target.through(Some(Subresource::Eviction));
        without_waiting(self.call(target, WriteOp::Create(json!({"metadata": {"name": pod}}))))
            .map(drop)
    }

    fn write(&self, target: &ServedTarget<'_>) -> Write<'_> {
        Write::new(&self.server, &self.server.caller, &self.options, target)
    }

    async fn call(&self, target: ServedTarget<'_>, op: WriteOp) -> Result<Answer, ApiError> {
        let op = Op::Write(op, self.options.clone());
        let call = Call::new(self.server.caller.clone(), target.to_target(), op);
        self.server.reply_to(call).await.result
    }

    async fn call_for_object(&self, target: ServedTarget<'_>, op: WriteOp) -> Written {
        match self.call(target, op).await? {
            Answer::Object(object) | Answer::Created(object) | Answer::Deleted(object) => {
                Ok(object)
            }
            _ => Err(ApiError::internal("the server answered a write without its object")),
        }
    }
}
