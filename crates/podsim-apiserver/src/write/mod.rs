//! The one path that every write takes, from HTTP or from a built-in component.
//!
//! Each verb builds a draft, and `stages` takes it from there to the store. An admission plugin or a
//! converter may make a write wait. If the object changes meanwhile, the write starts again.

mod binding;
mod commit;
mod context;
mod create;
mod current;
mod delete;
mod eviction;
mod patch;
mod pod_status;
mod scale;
mod stages;
mod strictness;
mod target;
mod tracking;
mod update;
mod view;

use parking_lot::MutexGuard;
use serde_json::Value;

pub(crate) use self::{
    context::WriteContext, delete::read_delete_options, target::ServedTarget, view::View,
};
use crate::{
    Answer, ApiError, ApiServer, Caller, FieldError, ResourceId, ServedResource, Subresource,
    WriteOptions,
    admission::{self, Plugins},
    conversion::Conversion,
    json::Json,
    server::{SELF, State},
};

/// A real server goes on until the request times out, which takes a plugin that itself writes the object.
const MOST_ATTEMPTS: usize = 20;

/// One call's writes to one endpoint.
pub(crate) struct Write<'a> {
    pub cx: WriteContext<'a>,
    options: &'a WriteOptions,
    /// Starts as the options say; an eviction's body can also set it.
    dry_run: bool,
    plugins: Plugins,
    conversion: Conversion,
}

/// Why an attempt stored nothing.
pub(crate) enum WriteError {
    Refused(ApiError),
    /// Another write overtook it while it waited.
    Outdated,
}

pub(crate) type Attempt<T> = Result<T, WriteError>;

impl From<ApiError> for WriteError {
    fn from(error: ApiError) -> Self {
        Self::Refused(error)
    }
}

impl WriteError {
    /// The refusal of a write that is not tried again.
    pub fn refusal(self, target: &ServedTarget<'_>) -> ApiError {
        match self {
            Self::Refused(error) => error,
            Self::Outdated => ApiError::modified(&target.resource.id, target.name),
        }
    }
}

/// Counts the attempts at one write. Only one that can wait gets more than one.
pub(crate) struct Attempts {
    left: usize,
}

impl Attempts {
    pub fn is_last(&self) -> bool {
        self.left == 1
    }

    /// The write's result, unless it is to start again.
    pub fn conclude<T>(
        &mut self,
        target: &ServedTarget<'_>,
        attempt: Attempt<T>,
    ) -> Option<Result<T, ApiError>> {
        self.left -= 1;
        match attempt {
            Err(WriteError::Outdated) if self.left > 0 => None,
            attempt => Some(attempt.map_err(|error| error.refusal(target))),
        }
    }
}

impl<'a> Write<'a> {
    pub fn new(
        server: &'a ApiServer,
        caller: &'a Caller,
        options: &'a WriteOptions,
        target: &ServedTarget<'_>,
    ) -> Self {
        Self {
            plugins: Plugins::of(server, target),
            conversion: Conversion::of(server, &target.resource),
            ..Self::without_plugins(server, caller, options)
        }
    }

    pub fn without_plugins(
        server: &'a ApiServer,
        caller: &'a Caller,
        options: &'a WriteOptions,
    ) -> Self {
        Self {
            cx: WriteContext { server, caller, now: server.clock().now(), warnings: Vec::new() },
            options,
            dry_run: options.dry_run,
            plugins: Plugins::default(),
            conversion: Conversion::default(),
        }
    }

    pub fn server(&self) -> &'a ApiServer {
        self.cx.server
    }

    pub fn state(&self) -> MutexGuard<'a, State> {
        self.cx.server.state()
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.cx.warnings
    }

    fn may_wait(&self) -> bool {
        !self.plugins.is_empty() || self.conversion.is_needed()
    }

    pub fn attempts(&self) -> Attempts {
        Attempts { left: if self.may_wait() { MOST_ATTEMPTS } else { 1 } }
    }

    /// Creates an object, a binding or an eviction.
    pub async fn post(&mut self, target: &ServedTarget<'_>, mut body: Value) -> Attempt<Answer> {
        let Some(subresource) = target.subresource else {
            return self.create(target, body).await;
        };
        self.decode_body(&View::of(target), &mut body)?;
        let ServedTarget { namespace, name, .. } = *target;
        if body["metadata"]["namespace"].as_str().is_some_and(|own| own != namespace) {
            return Err(ApiError::bad_request(target::OTHER_NAMESPACE).into());
        }
        body["metadata"].set("namespace", namespace);
        admission::namespace_takes_content(&ResourceId::PODS, namespace, name, &self.cx)?;
        let body = self.mutate(target, None, body).await?;
        if body["metadata"]["name"] != name {
            let cause =
                format!("name in URL does not match name in {} object", body["kind"].text());
            return Err(ApiError::bad_request(cause).into());
        }
        match subresource {
            Subresource::Binding => self.bind(target, &body).await?,
            Subresource::Eviction => self.evict(target, &body).await?,
            _ => return Err(ApiError::no_such_path().into()),
        }
        Ok(Answer::Done)
    }

    /// Whether the server makes this write on its own, to follow another one up.
    pub fn is_follow_up(&self) -> bool {
        *self.cx.caller.name == *SELF
    }
}

/// Fails if validation has found anything.
fn refuse(resource: &ServedResource, name: &str, faults: Vec<FieldError>) -> Result<(), ApiError> {
    if faults.is_empty() {
        return Ok(());
    }
    Err(ApiError::invalid(resource.stored_as.group(), &resource.kind, name, faults))
}
