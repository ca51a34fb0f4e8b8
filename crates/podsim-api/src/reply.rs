//! What an API server says to a call.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use serde_json::Value;

use crate::{ApiError, ChangeKind, Object, Response};

/// A server's answer or refusal.
pub struct Reply {
    /// What came of the call.
    pub result: Result<Answer, ApiError>,
    /// The texts of the `Warning` headers, which a refusal has too.
    pub warnings: Vec<String>,
}

/// What a call gives, in the version and the form that were asked for.
pub enum Answer {
    /// An object that was read or written.
    Object(Arc<Object>),
    /// An object that the call created.
    Created(Arc<Object>),
    /// The last version of an object that is gone. A client gets only a `Status` with its name.
    Deleted(Arc<Object>),
    /// A binding or an eviction was carried out.
    Done,
    /// The objects of a list.
    List(Page),
    /// The events of a watch.
    Watch(BoxStream<'static, WatchEvent>),
    /// A document, a log, or whatever a real server sent. Its status code may be that of a refusal.
    Raw(http::Response<Bytes>),
    /// A log that is followed, or an upgraded connection.
    Stream(Response),
}

/// A list, or one part of it.
pub struct Page {
    /// Such as `PodList`.
    pub kind: String,
    /// Such as `v1`.
    pub api_version: String,
    /// The list's own resourceVersion, and where the next part starts.
    pub metadata: Value,
    /// The objects.
    pub items: Vec<Arc<Object>>,
    /// Whether each item repeats its `apiVersion` and `kind`, which those of a built-in kind do not.
    pub items_have_types: bool,
}

/// One event of a watch.
#[derive(Debug)]
pub enum WatchEvent {
    /// An object entered the selection, changed in it, or left it.
    Changed(ChangeKind, Arc<Object>),
    /// An object that has only the resourceVersion which the watch has reached.
    Bookmark(Value),
    /// The `Status` that ends the watch.
    Error(Value),
}

impl Reply {
    /// The status code that a client sees.
    pub fn code(&self) -> u16 {
        match &self.result {
            Err(error) => error.code,
            Ok(Answer::Created(_) | Answer::Done) => 201,
            Ok(Answer::Object(_) | Answer::Deleted(_) | Answer::List(_) | Answer::Watch(_)) => 200,
            Ok(Answer::Raw(response)) => response.status().as_u16(),
            Ok(Answer::Stream(response)) => response.status().as_u16(),
        }
    }

    /// The message of a refusal, if it has one.
    pub fn message(&self) -> Option<String> {
        match &self.result {
            Err(error) => Some(error.message.clone()),
            Ok(Answer::Raw(response)) => {
                let status: Value = serde_json::from_slice(response.body()).ok()?;
                status["message"].as_str().map(str::to_owned)
            }
            Ok(_) => None,
        }
    }
}

impl From<Result<Answer, ApiError>> for Reply {
    fn from(result: Result<Answer, ApiError>) -> Self {
        Self { result, warnings: Vec::new() }
    }
}
