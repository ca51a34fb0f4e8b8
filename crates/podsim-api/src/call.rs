//! What a client asks of an API server.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use serde_json::Value;

use crate::{
    ApiError, DeleteOptions, ExecOptions, ListOptions, LogOptions, Patch, Resource, Subresource,
    Verb, WriteOptions,
};

/// One request, parsed.
#[derive(Debug)]
pub enum Call {
    /// A request for objects.
    Resource(Box<ResourceCall>),
    /// A request for discovery, for health, or for a path that is not served.
    NonResource(Box<NonResourceCall>),
}

/// A request for objects.
#[derive(Debug)]
pub struct ResourceCall {
    /// Who asks.
    pub caller: Caller,
    /// What the path names.
    pub target: Target,
    /// What to do with the target.
    pub op: Op,
    /// The form in which the client wants objects.
    pub accept: Accept,
    /// The request as it was sent, for a real server. A call that is built in process has none.
    pub http: Option<http::Request<Bytes>>,
}

/// A request whose path names no objects.
#[derive(Debug)]
pub struct NonResourceCall {
    /// The request as it was sent.
    pub http: http::Request<Bytes>,
    /// Why the path cannot be served, if it lies within a group that is.
    pub refusal: Option<ApiError>,
}

/// Who makes a call.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// The name that the caller's writes carry in [`Change::writer`](crate::Change::writer).
    pub name: Arc<str>,
    /// Which start of a controller under test calls, counting from 1. It is 0 for other callers.
    pub instance: u32,
    /// The account whose RBAC rules bind the caller. A caller without one may do anything.
    pub account: Option<Arc<ServiceAccount>>,
    /// The user that `kubectl --as` names.
    pub impersonated: Option<String>,
    /// The revision at which the caller's server lags. Only reads that accept any
    /// resourceVersion see the store as it was then.
    pub as_of: Option<u64>,
}

impl Caller {
    /// A caller who may do anything.
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// The name of a service account.
#[derive(Debug)]
#[expect(missing_docs, reason = "each field is named as in Kubernetes")]
pub struct ServiceAccount {
    pub namespace: String,
    pub name: String,
}

/// The objects that a path names.
#[derive(Clone, Debug)]
pub struct Target {
    /// Their resource, in the version that was asked for.
    pub resource: Arc<Resource>,
    /// Empty for a cluster-scoped resource, and for all namespaces.
    pub namespace: String,
    /// Empty for a collection, and so for a create.
    pub name: String,
    /// The path below the object.
    pub subresource: Option<Subresource>,
}

/// What a call does.
#[derive(Debug)]
#[expect(missing_docs, reason = "most are named as in Kubernetes")]
pub enum Op {
    Get {
        /// None for the latest version, and 0 for any.
        resource_version: Option<u64>,
    },
    List(ListOptions),
    Watch(ListOptions),
    Log(LogOptions),
    Exec(Verb, ExecOptions),
    Write(WriteOp, WriteOptions),
    /// The options or the body make no sense. A server says so only to a caller who may use the verb.
    Invalid(Verb, ApiError),
}

/// What a write does. A body is parsed, and not yet held to its kind's schema.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "most are named as in Kubernetes")]
pub enum WriteOp {
    Create(Value),
    Update(Value),
    /// An update of only the status, which spares a built-in component the rest of the object.
    UpdateStatus(Value),
    Patch(Patch),
    Delete(DeleteOptions),
    DeleteCollection(ListOptions, DeleteOptions),
}

/// The client's choice among the forms that the server can write.
#[derive(Clone, Copy, Debug, Default)]
pub struct Accept {
    /// What stands for an object.
    pub form: Form,
    /// Whether the text is YAML, and not JSON.
    pub is_yaml: bool,
}

/// What stands for an object in an answer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Form {
    /// The object itself.
    #[default]
    Whole,
    /// A `PartialObjectMetadata`.
    Metadata,
    /// A row of the `Table` that kubectl prints.
    Table(RowContent),
}

/// How much of its object a table's row carries.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is a value of `includeObject`")]
pub enum RowContent {
    None,
    Metadata,
    Object,
}

impl Call {
    /// A call that is made in process, for whole objects.
    pub fn new(caller: Caller, target: Target, op: Op) -> Self {
        let accept = Accept::default();
        Self::Resource(Box::new(ResourceCall { caller, target, op, accept, http: None }))
    }

    /// A JSON merge patch by the field manager `podsim`, which a real server can be sent too.
    pub fn merge_patch(caller: Caller, target: Target, patch: Value) -> Self {
        let below = target.subresource.map_or("", Subresource::name);
        let path = target.resource.path(&target.namespace, &target.name, below);
        let http = http::Request::patch(format!("{path}?fieldManager=podsim"))
            .header(http::header::CONTENT_TYPE, "application/merge-patch+json")
            .body(patch.to_string().into())
            .ok();
        let options = WriteOptions { manager: "podsim".into(), ..WriteOptions::default() };
        let op = Op::Write(WriteOp::Patch(Patch::Merge(patch)), options);
        let accept = Accept::default();
        Self::Resource(Box::new(ResourceCall { caller, target, op, accept, http }))
    }
}

impl fmt::Display for NonResourceCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.http.method(), self.http.uri().path())
    }
}

impl ResourceCall {
    /// The verb by which RBAC knows the call.
    pub fn verb(&self) -> Verb {
        match &self.op {
            Op::Get { .. } | Op::Log(_) => Verb::Get,
            Op::List(_) => Verb::List,
            Op::Watch(_) => Verb::Watch,
            Op::Exec(verb, _) | Op::Invalid(verb, _) => *verb,
            Op::Write(WriteOp::Create(_), _) => Verb::Create,
            Op::Write(WriteOp::Update(_) | WriteOp::UpdateStatus(_), _) => Verb::Update,
            Op::Write(WriteOp::Patch(_), _) => Verb::Patch,
            Op::Write(WriteOp::Delete(_), _) => Verb::Delete,
            Op::Write(WriteOp::DeleteCollection(..), _) => Verb::DeleteCollection,
        }
    }

    /// The name of the object. A create has that in its body, or only a `generateName`.
    pub fn object_name(&self) -> &str {
        match &self.op {
            Op::Write(WriteOp::Create(body), _) if self.target.name.is_empty() => {
                let names = &body["metadata"];
                names["name"].as_str().or(names["generateName"].as_str()).unwrap_or_default()
            }
            _ => &self.target.name,
        }
    }

    /// The resourceVersion that the object must have for this write to succeed.
    pub fn precondition(&self) -> Option<u64> {
        const IN_OBJECT: &str = "/metadata/resourceVersion";
        let Op::Write(write, _) = &self.op else { return None };
        let version = match write {
            WriteOp::Patch(Patch::Json(operations)) => {
                operations.as_array()?.iter().find_map(|operation| {
                    let below = IN_OBJECT.strip_prefix(operation["path"].as_str()?)?;
                    operation.get("value")?.pointer(below)?.as_str()
                })
            }
            WriteOp::Update(body)
            | WriteOp::Patch(
                Patch::Merge(body) | Patch::Strategic(body) | Patch::Apply { config: body, .. },
            ) => body.pointer(IN_OBJECT)?.as_str(),
            WriteOp::Delete(options) => options.resource_version.as_deref(),
            WriteOp::Create(body) if self.target.subresource == Some(Subresource::Eviction) => {
                body.pointer("/deleteOptions/preconditions/resourceVersion")?.as_str()
            }
            WriteOp::Create(_) | WriteOp::UpdateStatus(_) | WriteOp::DeleteCollection(..) => None,
        };
        version?.parse().ok().filter(|version| *version > 0)
    }

    /// Whether the call is a read that a lagging server may answer.
    pub fn accepts_any_version(&self) -> bool {
        match &self.op {
            Op::Get { resource_version } => *resource_version == Some(0),
            Op::List(options) | Op::Watch(options) => options.resource_version == Some(0),
            Op::Log(_) | Op::Exec(..) | Op::Write(..) | Op::Invalid(..) => false,
        }
    }
}
