//! What the history consists of.

use std::{sync::Arc, time::Duration};

use podsim_api::Change;

use crate::faults::{Strike, Verb};

/// One thing that happened in a run.
#[derive(Clone, Debug)]
pub enum Entry {
    /// The API server stored a write.
    Write(Change),
    /// The API server answered a controller's request.
    Request(CallRecord),
    /// A fault struck.
    Fault(Strike),
    /// An instance of a controller started.
    Started(Life),
    /// An instance of a controller crashed.
    Crashed(Life),
}

/// One start of a controller.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InstanceId {
    /// The controller's name.
    pub controller: Arc<str>,
    /// Which of its starts this is, counting from 1.
    pub number: u32,
}

/// The start or the crash of an instance.
#[derive(Clone, Debug)]
pub struct Life {
    /// When, since the start of the run.
    pub at: Duration,
    /// The instance.
    pub instance: InstanceId,
    /// Which replica it is, counting from 1, if the controller has several.
    pub replica: Option<u32>,
    /// Whether any instance of the controller runs from then on.
    pub is_up: bool,
}

/// A request that reached the API server, and the answer, even if a fault then lost it.
#[derive(Clone, Debug)]
pub struct CallRecord {
    /// When it was answered, since the start of the run.
    pub at: Duration,
    /// Who asked.
    pub instance: InstanceId,
    /// Such as `create pod/web`.
    pub request: String,
    /// None for a path that names no resource.
    pub verb: Option<Verb>,
    /// The status code.
    pub code: u16,
    /// The server's message, if it refused.
    pub message: Option<String>,
}
