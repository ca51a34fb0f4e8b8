//! Calls to a Kubernetes API server and its replies, as types.
//!
//! A server is a tower service from [`Call`] to [`Reply`], and so is each layer in front of one.
//! A [`Codec`] puts such a service behind HTTP, so that a request is parsed only once.
//!
//! This crate is internal to podsim: its API may change in any release.

mod call;
mod change;
mod codec;
mod error;
pub mod json;
mod kinds;
mod object;
mod options;
mod reply;
mod resource;
mod seed;
mod version;

pub use call::{
    Accept, Call, Caller, Form, NonResourceCall, Op, ResourceCall, RowContent, ServiceAccount,
    Target, WriteOp,
};
pub use change::{Change, ChangeKind, Changes};
pub use codec::{Body, Codec, Decoder, JSON, MAX_BODY_BYTES, Response, TEXT, response};
pub use error::{ApiError, Details, FieldError};
pub use kinds::{Kinds, version_rank};
pub use object::{Meta, Object, Owner, Part};
pub use options::{
    DeleteOptions, ExecOptions, FieldTest, FieldValidation, Flaws, ListOptions, LogOptions, Patch,
    Propagation, WriteOptions,
};
pub use reply::{Answer, Page, Reply, WatchEvent};
pub use resource::{Resource, ResourceId, Subresource, Verb};
pub use seed::{Seed, Stream};
pub use version::KubeVersion;
