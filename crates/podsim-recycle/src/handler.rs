//! The contract of a recycling strategy, and the two strategies that make no request.

use std::{fmt, time::Duration};

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::api::DynamicObject;
use podsim_kube::pod::is_terminating;
use serde::Serialize;

/// Why a handler could not take its step.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// The source of the time.
pub(crate) type Now = dyn Fn() -> Timestamp + Send + Sync;

/// No call of a handler gets more time.
pub(crate) const LONGEST_STEP: Duration = Duration::from_mins(1);

/// A way to make a returned pod fit for the next borrower.
///
/// Each call takes one step. It is repeated until it says [`State::Succeeded`] or [`State::Failed`],
/// and may be repeated after that, or by another process: keep progress on the pod, under
/// [`Request::lease`], and none in memory. A handler never deletes the pod; it asks for that.
///
/// No two instances of the controller have a call for one pod at once. So a request that a call has
/// awaited cannot reach the pod's next borrower, but one that it has spawned can.
pub trait Handler: Send + Sync + 'static {
    /// Takes the next step. The controller gives up on a call that is too slow, and makes another.
    ///
    /// An error becomes an Event and the call is repeated later. It holds up no other pod.
    fn try_recycle(
        &self,
        request: Request<'_>,
    ) -> impl Future<Output = Result<Status, Error>> + Send;

    /// How long a call may need; a minute by default, and at most. After a crash, the next instance
    /// waits this long and 15 s more before it goes on with the pod.
    ///
    /// Zero is for a handler that does nothing to the pod. It still gets a minute, but is not waited
    /// for.
    fn longest_step(&self) -> Duration {
        LONGEST_STEP
    }

    /// Says what is wrong with a pool's settings for this handler. Each line becomes an Event.
    fn check(&self, _pool: &DynamicObject) -> Vec<String> {
        Vec::new()
    }
}

/// One pod to recycle.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The pool, whose annotations may hold settings.
    pub pool: &'a DynamicObject,
    /// The pod, as read just now; none if it is gone, is terminating or is not this sandbox's.
    pub pod: Option<&'a Pod>,
    /// The name of the sandbox that had it.
    pub sandbox: &'a str,
    /// Tells this loan of the pod from every other, even to a sandbox of the same name.
    pub lease: &'a str,
    clock: &'a Now,
}

impl<'a> Request<'a> {
    /// A request, for calling a handler without the controller.
    pub fn new(
        pool: &'a DynamicObject,
        pod: Option<&'a Pod>,
        sandbox: &'a str,
        lease: &'a str,
    ) -> Self {
        Self { pool, pod, sandbox, lease, clock: &wall_clock }
    }

    pub(crate) fn with_clock(self, clock: &'a Now) -> Self {
        Self { clock, ..self }
    }

    /// The time on the controller's clock.
    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    pub(crate) fn live_pod(&self) -> Option<&'a Pod> {
        self.pod.filter(|pod| !is_terminating(pod))
    }
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("pod", &self.pod.map(|pod| &pod.metadata.name))
            .field("sandbox", &self.sandbox)
            .field("lease", &self.lease)
            .finish_non_exhaustive()
    }
}

pub(crate) fn wall_clock() -> Timestamp {
    podsim_kube::Clock::wall().epoch()
}

/// How far the recycling of a pod has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum State {
    /// It is under way.
    Recycling,
    /// The pod is clean, or gone.
    Succeeded,
    /// The pod cannot be cleaned.
    Failed,
}

/// A handler's answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    state: State,
    #[serde(skip_serializing_if = "String::is_empty")]
    message: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    need_delete: bool,
    #[serde(skip)]
    retry_after: Option<Duration>,
}

impl Status {
    fn new(state: State, message: impl Into<String>) -> Self {
        Self { state, message: message.into(), need_delete: false, retry_after: None }
    }

    /// The pod may be lent again.
    pub fn succeeded(message: impl Into<String>) -> Self {
        Self::new(State::Succeeded, message)
    }

    /// Ask again when the pod changes, and after `retry_after` at the latest.
    pub fn recycling(message: impl Into<String>, retry_after: Duration) -> Self {
        Self { retry_after: Some(retry_after), ..Self::new(State::Recycling, message) }
    }

    /// Delete the pod: that is how it is recycled.
    pub fn deleting(message: impl Into<String>) -> Self {
        Self { need_delete: true, ..Self::new(State::Recycling, message) }
    }

    /// Delete the pod, with a warning: it could not be cleaned.
    pub fn failed(message: impl Into<String>) -> Self {
        Self { need_delete: true, ..Self::new(State::Failed, message) }
    }

    /// How far it has come.
    pub fn state(&self) -> State {
        self.state
    }

    /// Why, for people.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether the caller is to delete the pod.
    pub fn need_delete(&self) -> bool {
        self.need_delete
    }

    /// When to ask again, if nothing changes before.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}

/// Lends a pod again as it is. Only for borrowers that trust each other.
#[derive(Clone, Copy, Debug, Default)]
pub struct Noop;

impl Handler for Noop {
    async fn try_recycle(&self, _: Request<'_>) -> Result<Status, Error> {
        Ok(Status::succeeded("noop recycler: no action needed"))
    }

    fn longest_step(&self) -> Duration {
        Duration::ZERO
    }
}

/// Deletes a returned pod, so that none serves two borrowers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Delete;

impl Handler for Delete {
    async fn try_recycle(&self, request: Request<'_>) -> Result<Status, Error> {
        Ok(match request.live_pod() {
            Some(_) => Status::deleting("delete recycler: pod marked for deletion"),
            None => Status::succeeded("delete recycler: pod is deleted"),
        })
    }

    fn longest_step(&self) -> Duration {
        Duration::ZERO
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    async fn answer(handler: impl Handler, pod: Option<Value>) -> Value {
        let pool = DynamicObject::new("pool", &crate::model::pools());
        let pod: Option<Pod> = pod.map(|pod| serde_json::from_value(pod).unwrap());
        json!(handler.try_recycle(Request::new(&pool, pod.as_ref(), "a", "1")).await.unwrap())
    }

    #[tokio::test]
    async fn delete_asks_for_deletion_until_the_pod_is_on_its_way_out() {
        assert_eq!(
            answer(Delete, Some(json!({}))).await,
            json!({
                "state": "Recycling",
                "message": "delete recycler: pod marked for deletion",
                "needDelete": true,
            })
        );
        let terminating = json!({"metadata": {"deletionTimestamp": "2025-01-01T00:00:00Z"}});
        for pod in [None, Some(terminating)] {
            let done = json!({"state": "Succeeded", "message": "delete recycler: pod is deleted"});
            assert_eq!(answer(Delete, pod).await, done);
        }
    }

    #[tokio::test]
    async fn noop_always_succeeds() {
        for pod in [None, Some(json!({}))] {
            assert_eq!(answer(Noop, pod).await["state"], "Succeeded");
        }
    }
}
