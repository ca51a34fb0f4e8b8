//! The write path without HTTP, for the cluster's own components.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use futures::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

use crate::{
    Answer, ApiError, ApiServer, Call, DeleteOptions, Meta, Object, Op, Patch, ResourceId,
    Subresource, WriteOp, WriteOptions,
    json::Json,
    write::{ServedTarget, Write},
};

type Written<T = Arc<Object>> = Result<T, ApiError>;

/// Builds calls for one field manager. The namespace of a cluster-scoped object is the empty string.
///
/// # Errors
/// Each call fails with the refusal that a client would get over HTTP.
#[derive(Clone)]
pub struct Writer {
    server: ApiServer,
    options: WriteOptions,
    gate: Option<Arc<dyn Gate>>,
}

/// Stops the writes of a [`Writer`] before they begin, except those that plainly change nothing.
pub trait Gate: Send + Sync {
    /// Whether every write passes now.
    fn is_open(&self) -> bool;

    /// Asks to let a write pass. Whoever opens the gate polls that write again.
    fn poll_pass(&self) -> Poll<()>;
}

/// A write that is made when it is polled. It borrows nothing, so its caller can put it aside.
///
/// The first poll finishes it, unless a [`Gate`], an admission plugin or a converter makes it wait.
#[must_use = "nothing is written until this is polled"]
pub struct PendingWrite<T = Arc<Object>>(BoxFuture<'static, Written<T>>);

impl<T> PendingWrite<T> {
    /// Wraps any work that ends as a write does, such as several writes in a row.
    pub fn new(write: impl Future<Output = Written<T>> + Send + 'static) -> Self {
        Self(Box::pin(write))
    }

    /// Makes the write on a server that has no plugin and no converter yet, as set-up code does.
    ///
    /// # Errors
    /// The server refuses the write, or the write would have to wait.
    pub fn poll_once(self) -> Written<T> {
        self.now_or_never().unwrap_or_else(|| Err(ApiError::internal("this write may not wait")))
    }
}

impl<T> Future for PendingWrite<T> {
    type Output = Written<T>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Written<T>> {
        self.0.as_mut().poll(task)
    }
}

impl Writer {
    pub(crate) fn new(server: ApiServer, manager: &str) -> Self {
        Self {
            server,
            options: WriteOptions { manager: manager.into(), ..WriteOptions::default() },
            gate: None,
        }
    }

    /// The same writer, whose writes wait at `gate`.
    #[must_use]
    pub fn behind(self, gate: Arc<dyn Gate>) -> Self {
        Self { gate: Some(gate), ..self }
    }

    /// Stores an object from a dump with its UID, timestamps and status, in place of any of its
    /// name. It is decoded and defaulted, but neither admitted nor validated, so it never waits.
    pub fn restore(&self, resource: &ResourceId, namespace: &str, object: Value) -> Written {
        let name = object["metadata"]["name"].text().to_owned();
        let target = self.target(resource, namespace, &name, None)?;
        let _writing = self.server.lock_writing();
        self.without_plugins().restore(&target, object)
    }

    /// Creates an object. `apiVersion` and `kind` may be left out.
    pub fn create(&self, resource: &ResourceId, namespace: &str, object: Value) -> PendingWrite {
        self.call(self.target(resource, namespace, "", None), WriteOp::Create(object), written)
    }

    /// Replaces an object; its `uid` and `resourceVersion`, if it has them, are preconditions.
    pub fn update(&self, resource: &ResourceId, namespace: &str, object: Value) -> PendingWrite {
        let name = object["metadata"]["name"].text().to_owned();
        self.call(self.target(resource, namespace, &name, None), WriteOp::Update(object), written)
    }

    /// Changes the latest version of an object, through `subresource` if one is given. It is a
    /// conflict if another write overtakes this one.
    pub async fn edit(
        &self,
        resource: &ResourceId,
        namespace: &str,
        name: &str,
        subresource: Option<Subresource>,
        edit: impl FnOnce(&mut Value),
    ) -> Written {
        let target = self.target(resource, namespace, name, subresource)?;
        let mut write = Write::new(&self.server, &self.server.caller, &self.options, &target);
        // As a get and an update, this would parse the object twice.
        self.server.serially(std::pin::pin!(write.edit(&target, self.gate.as_deref(), edit))).await
    }

    /// Replaces the whole status of an object. It is a conflict if another write overtakes this one.
    pub fn update_status(
        &self,
        resource: &ResourceId,
        namespace: &str,
        name: &str,
        status: Value,
    ) -> PendingWrite {
        let target = self.target(resource, namespace, name, Some(Subresource::Status));
        self.call(target, WriteOp::UpdateStatus(status), written)
    }

    /// Patches an object, through `subresource` if one is given.
    pub fn patch(
        &self,
        resource: &ResourceId,
        namespace: &str,
        name: &str,
        subresource: Option<Subresource>,
        patch: Patch,
    ) -> PendingWrite {
        let target = self.target(resource, namespace, name, subresource);
        self.call(target, WriteOp::Patch(patch), written)
    }

    /// Asks for an object's deletion, and returns its last version.
    pub fn delete(
        &self,
        resource: &ResourceId,
        namespace: &str,
        name: &str,
        options: &DeleteOptions,
    ) -> PendingWrite {
        let target = self.target(resource, namespace, name, None);
        let op = WriteOp::Delete(options.clone());
        let is_moot = || {
            let has_no_grace = options.grace_period_seconds.is_none();
            let stored = self.server.get(resource, namespace, name);
            stored.is_none_or(|stored| stored.meta.is_terminating() && has_no_grace)
        };
        if self.gate.as_ref().is_some_and(|gate| !gate.is_open()) && is_moot() {
            return Self { gate: None, ..self.clone() }.call(target, op, written);
        }
        self.call(target, op, written)
    }

    /// Binds a pod to a node. It is a conflict if another pod has taken its name.
    pub fn bind(&self, pod: &Meta, node: &str) -> PendingWrite<()> {
        let Meta { namespace, name, uid, .. } = pod;
        let binding = json!({"metadata": {"name": name, "uid": uid}, "target": {"kind": "Node", "name": node}});
        let target = self.target(&ResourceId::PODS, namespace, name, Some(Subresource::Binding));
        self.call(target, WriteOp::Create(binding), |_| Ok(()))
    }

    /// Evicts a pod, if its disruption budget allows.
    pub fn evict(&self, namespace: &str, pod: &str) -> PendingWrite<()> {
        let target = self.target(&ResourceId::PODS, namespace, pod, Some(Subresource::Eviction));
        self.call(target, WriteOp::Create(json!({"metadata": {"name": pod}})), |_| Ok(()))
    }

    pub(crate) fn without_plugins(&self) -> Write<'_> {
        Write::without_plugins(&self.server, &self.server.caller, &self.options)
    }

    fn target<'a>(
        &self,
        resource: &ResourceId,
        namespace: &'a str,
        name: &'a str,
        subresource: Option<Subresource>,
    ) -> Result<ServedTarget<'a>, ApiError> {
        Ok(ServedTarget::of(&self.server, resource, namespace, name)?.through(subresource))
    }

    fn call<T: 'static>(
        &self,
        target: Result<ServedTarget<'_>, ApiError>,
        op: WriteOp,
        read: fn(Answer) -> Written<T>,
    ) -> PendingWrite<T> {
        let (server, op) = (self.server.clone(), Op::Write(op, self.options.clone()));
        let call = target.map(|target| Call::new(server.caller.clone(), target.to_target(), op));
        let gate = self.gate.clone();
        PendingWrite::new(async move {
            if let Some(gate) = gate {
                poll_fn(|_| gate.poll_pass()).await;
            }
            read(server.answer(call?).await.result?)
        })
    }
}

fn written(answer: Answer) -> Written {
    match answer {
        Answer::Object(object) | Answer::Created(object) | Answer::Deleted(object) => Ok(object),
        _ => Err(ApiError::internal("the server answered a write without its object")),
    }
}
