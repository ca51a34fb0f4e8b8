//! The queue in front of a sender.

mod delivery;
mod queue;

use std::{fmt, pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::{Notify, oneshot};

pub use self::delivery::Delivery;
use self::queue::{Completion, Entry, Phase, Queue};
use crate::{
    Event, Sender, SettingsError,
    senders::Encoded,
    settings::{duration, require},
};

/// The bounds and the pace of a [`Reporter`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct QueueSettings {
    /// How many events it holds, those being sent included; 10,000 by default.
    pub max_events: usize,
    /// How many bytes of JSON it holds; 32 MiB by default.
    pub max_bytes: usize,
    /// How many events go in a batch; 200 by default.
    pub max_batch_events: usize,
    /// How long a batch's JSON may be; 1 MiB by default, and at least 1 KiB.
    pub max_batch_bytes: usize,
    /// How long an event waits for others to fill its batch; 2 seconds by default.
    #[serde(deserialize_with = "duration")]
    pub linger: Duration,
    /// How long one attempt to send may take; 30 seconds by default.
    #[serde(deserialize_with = "duration")]
    pub timeout: Duration,
    /// The pause between attempts starts at a second, and doubles up to this; 30 seconds by default.
    #[serde(deserialize_with = "duration")]
    pub max_backoff: Duration,
}

impl Default for QueueSettings {
    fn default() -> Self {
        Self {
            max_events: 10_000,
            max_bytes: 32 << 20,
            max_batch_events: 200,
            max_batch_bytes: 1 << 20,
            linger: Duration::from_secs(2),
            timeout: Duration::from_secs(30),
            max_backoff: Duration::from_secs(30),
        }
    }
}

impl QueueSettings {
    pub(crate) fn check(&self) -> Result<(), SettingsError> {
        let day = Duration::from_hours(24);
        let is_span = |time: Duration| (Duration::from_millis(1)..=day).contains(&time);
        require(self.max_events > 0, "queue.maxEvents", "must be 1 or more")?;
        require(self.max_batch_events > 0, "queue.maxBatchEvents", "must be 1 or more")?;
        require(self.max_batch_bytes >= 1024, "queue.maxBatchBytes", "must be 1024 or more")?;
        let holds_a_batch = self.max_bytes >= self.max_batch_bytes;
        require(holds_a_batch, "queue.maxBytes", "must be no less than `maxBatchBytes`")?;
        require(self.linger <= day, "queue.linger", "must be 24h or less")?;
        require(is_span(self.timeout), "queue.timeout", "must be from 1ms to 24h")?;
        require(is_span(self.max_backoff), "queue.maxBackoff", "must be from 1ms to 24h")
    }
}

/// Why an event is not known to have reached the sink.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Undelivered {
    /// There is no room for it.
    #[error("the queue is full")]
    Full,
    /// It was a `debugInfo`, and had to make room for an event that changes state.
    #[error("it was dropped from a full queue")]
    Shed,
    /// It does not fit a batch, even without its details.
    #[error("it has {bytes} bytes, too many for a batch")]
    TooLarge {
        /// The length of its JSON.
        bytes: usize,
    },
    /// The sink rejected it, or kept failing on it while it took others.
    #[error("{0}")]
    Rejected(String),
    /// The reporter has shut down.
    #[error("the reporter has shut down")]
    Closed,
}

/// An event that was not accepted. Its completion is never called.
#[derive(Debug, thiserror::Error)]
#[error("cannot queue {}", event.id)]
#[non_exhaustive]
pub struct NotQueued {
    /// The event.
    pub event: Box<Event>,
    /// `Full`, `TooLarge` or `Closed`.
    #[source]
    pub cause: Undelivered,
}

/// What a [`Reporter`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backlog {
    /// How many events.
    pub events: usize,
    /// The length of their JSON.
    pub bytes: usize,
    /// How many runs have pending events.
    pub runs: usize,
}

/// Batches events for a [`Sender`], and tries until the sink has them. Its clones share one queue.
///
/// ```
/// use std::time::Duration;
/// use podsim_report::{Event, EventKind, Memory, QueueSettings, Reporter};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let sink = Memory::default();
/// sink.fail_next(1);
/// let (reporter, delivery) = Reporter::new(sink.clone(), QueueSettings::default())?;
/// tokio::spawn(delivery);
///
/// let event = Event::new("run-1", EventKind::Succeeded, "2026-01-05T10:00:00Z".parse()?);
/// reporter.queue(event, |result| assert_eq!(result, Ok(()))).await?;
/// assert!(reporter.has_pending("run-1"));
/// reporter.shutdown(Duration::from_secs(10)).await;
/// assert_eq!(sink.events()[0].id, "run-1/outcome");
/// # Ok(()) }
/// ```
///
/// # Guarantees
///
/// - The completion of each accepted event is called exactly once, and `Ok` means delivered.
/// - A run's events are first delivered in the order in which they were accepted.
/// - It holds no more than its settings allow, however long the sink is down.
/// - An event that is too large for a batch loses its payload and the ends of its messages.
/// - An event that the sink rejects fails alone.
///
/// # Caveats
///
/// The queue is in memory. It is the [`Watcher`](crate::Watcher) that outlasts a crash.
#[derive(Clone)]
pub struct Reporter(Arc<Handle>);

/// Once the last is dropped, the queue drains and the delivery ends.
struct Handle(Arc<Shared>);

struct Shared {
    settings: QueueSettings,
    /// It is never held across a wait or a completion.
    queue: Mutex<Queue>,
    /// There may be something to send.
    work: Notify,
    /// There may be room, or the phase has changed.
    progress: Notify,
}

impl Reporter {
    /// A reporter, and the future that sends its events. Nothing is sent unless that is polled.
    pub fn new(
        sender: impl Sender,
        settings: QueueSettings,
    ) -> Result<(Self, Delivery), SettingsError> {
        settings.check()?;
        Ok(Self::checked(sender, settings))
    }

    pub(crate) fn checked(sender: impl Sender, settings: QueueSettings) -> (Self, Delivery) {
        let (work, progress) = (Notify::new(), Notify::new());
        let shared = Arc::new(Shared { settings, queue: Mutex::default(), work, progress });
        (Self(Arc::new(Handle(Arc::clone(&shared)))), Delivery::new(shared, sender))
    }

    /// Accepts an event if there is room now, or if dropping `debugInfo` events makes room.
    ///
    /// `completion` is called with the result. It may queue again, and must not block.
    pub fn try_queue(
        &self,
        event: Event,
        completion: impl FnOnce(Result<(), Undelivered>) + Send + 'static,
    ) -> Result<(), NotQueued> {
        let shared = self.shared();
        shared.offer(shared.entry(event, Box::new(completion))?).map_err(refusal)
    }

    /// As [`try_queue`](Self::try_queue), but waits for room.
    pub async fn queue(
        &self,
        event: Event,
        completion: impl FnOnce(Result<(), Undelivered>) + Send + 'static,
    ) -> Result<(), NotQueued> {
        let shared = self.shared();
        let mut entry = shared.entry(event, Box::new(completion))?;
        loop {
            let progress = shared.progress.notified();
            match shared.offer(entry).map_err(|refused| *refused) {
                Err((again, Undelivered::Full)) => entry = again,
                answer => return answer.map_err(|refused| refusal(Box::new(refused))),
            }
            progress.await;
        }
    }

    /// Sends events without lingering, behind those already queued, and returns each one's result.
    ///
    /// It waits for as long as the sink is down. If it is dropped, what it has queued is still sent.
    pub async fn report(
        &self,
        events: impl IntoIterator<Item = Event>,
    ) -> Vec<Result<(), Undelivered>> {
        let mut answers = Vec::new();
        for event in events {
            answers.push(self.submit(event).await);
        }
        self.shared().queue.lock().hurry();
        self.shared().work.notify_one();
        futures::future::join_all(answers).await
    }

    /// Queues an event, and returns the future of its result.
    pub(crate) async fn submit(
        &self,
        event: Event,
    ) -> impl Future<Output = Result<(), Undelivered>> + use<> {
        let (answer, answered) = oneshot::channel();
        let queued = self.queue(event, move |result| drop(answer.send(result))).await;
        async move {
            queued.map_err(|refused| refused.cause)?;
            answered.await.unwrap_or(Err(Undelivered::Closed))
        }
    }

    /// Whether an event of this run has been accepted, and its completion has yet to return.
    pub fn has_pending(&self, run: &str) -> bool {
        self.shared().queue.lock().has_pending(run)
    }

    /// What it holds now.
    pub fn backlog(&self) -> Backlog {
        self.shared().queue.lock().backlog()
    }

    /// Refuses new events, and sends those that it holds. What is left after `within` fails as
    /// [`Closed`](Undelivered::Closed). When it returns, every completion has been called.
    pub async fn shutdown(&self, within: Duration) {
        let shared = self.shared();
        shared.enter(Phase::Draining);
        if tokio::time::timeout(within, shared.reached(Phase::Finished)).await.is_err() {
            shared.enter(Phase::Aborting);
            shared.reached(Phase::Finished).await;
        }
    }

    fn shared(&self) -> &Shared {
        &self.0.0
    }
}

fn refusal(refused: Box<(Entry, Undelivered)>) -> NotQueued {
    NotQueued { event: Box::new(refused.0.item.event), cause: refused.1 }
}

impl Shared {
    fn entry(&self, mut event: Event, completion: Completion) -> Result<Entry, NotQueued> {
        let limit = self.settings.max_batch_bytes - "[]".len();
        let json = event.encode_within(limit);
        if json.len() > limit {
            let cause = Undelivered::TooLarge { bytes: json.len() };
            return Err(NotQueued { event: Box::new(event), cause });
        }
        Ok(Entry::new(Encoded { event, json }, completion))
    }

    fn offer(&self, entry: Entry) -> Result<(), Box<(Entry, Undelivered)>> {
        let (shed, is_news) = {
            let mut queue = self.queue.lock();
            let shed = queue.push(entry, &self.settings)?;
            (shed, queue.waiting() == 1 || queue.is_ripe(&self.settings))
        };
        if is_news {
            self.work.notify_one();
        }
        for Entry { item, ticket } in shed {
            (ticket.completion)(Err(Undelivered::Shed));
            self.queue.lock().forget([&item.event]);
        }
        Ok(())
    }

    fn enter(&self, phase: Phase) {
        self.queue.lock().enter(phase);
        self.work.notify_one();
        self.progress.notify_waiters();
    }

    async fn reached(&self, phase: Phase) {
        loop {
            let progress = pin!(self.progress.notified());
            if self.queue.lock().phase() >= phase {
                return;
            }
            progress.await;
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.enter(Phase::Draining);
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reporter").field("backlog", &self.backlog()).finish_non_exhaustive()
    }
}
