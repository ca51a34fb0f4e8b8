//! Sends what is queued, one batch at a time.
//!
//! A batch that fails goes back to the front, so no event overtakes one of its run. If it was
//! rejected, or keeps failing, the batches are halved until the event at fault stands alone.

use std::{
    collections::VecDeque,
    error::Error,
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::future::BoxFuture;
use tokio::time::{Instant, timeout, timeout_at};

use super::{
    Shared, Undelivered,
    queue::{Entry, Phase, Queue, Ticket},
};
use crate::{Batch, SendError, Sender};

/// After this many failures in a row, the fault may lie in the batch.
const FAILURES_BEFORE_SPLIT: u32 = 3;
/// An event is given up after so many strikes.
const MOST_STRIKES: u32 = 5;

/// The future that sends a [`Reporter`](super::Reporter)'s events.
///
/// It ends after a shutdown, or once every reporter is dropped and the queue is empty. To drop it
/// fails what is left as [`Closed`](Undelivered::Closed).
#[must_use = "nothing is sent unless it is polled"]
pub struct Delivery(BoxFuture<'static, ()>);

impl Delivery {
    pub(super) fn new(shared: Arc<Shared>, sender: impl Sender) -> Self {
        let mut worker = Worker {
            batch_events: shared.settings.max_batch_events,
            shared: Arc::clone(&shared),
            batch: Batch(Vec::new()),
            tickets: VecDeque::new(),
            failures: 0,
            successes: 0,
            pause: None,
        };
        Self(Box::pin(async move {
            tokio::select! {
                biased;
                () = shared.reached(Phase::Aborting) => {}
                () = worker.work(sender) => {}
            }
            drop(worker);
        }))
    }
}

impl Future for Delivery {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(task)
    }
}

impl fmt::Debug for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Delivery").finish_non_exhaustive()
    }
}

struct Worker {
    shared: Arc<Shared>,
    batch: Batch,
    /// One for each event of the batch.
    tickets: VecDeque<Ticket>,
    /// How many events the next batch may have.
    batch_events: usize,
    /// In a row.
    failures: u32,
    successes: u64,
    /// It sends nothing before then, unless the phase is no longer this.
    pause: Option<(Instant, Phase)>,
}

impl Worker {
    async fn work(&mut self, mut sender: impl Sender) {
        while self.fill_batch().await {
            let sent = timeout(self.shared.settings.timeout, sender.send(&self.batch)).await;
            match sent.unwrap_or_else(|late| Err(SendError::Unavailable(late.into()))) {
                Ok(()) => self.succeed(),
                Err(SendError::Rejected(_)) if self.tickets.len() > 1 => self.split(),
                Err(error @ SendError::Rejected(_)) => self.reject(&error),
                Err(error) => self.back_off(&error),
            }
            // A sender that never waits must not keep the thread.
            tokio::task::yield_now().await;
        }
    }

    /// Waits until a batch is due. False if there will be no more.
    async fn fill_batch(&mut self) -> bool {
        let Shared { settings, queue, work, .. } = &*self.shared;
        loop {
            let due = {
                let mut queue = queue.lock();
                if queue.waiting() == 0 && queue.phase() > Phase::Open {
                    return false;
                }
                let now = Instant::now();
                let due = queue.due().map(|due| match self.pause {
                    Some((until, phase)) if phase == queue.phase() => until,
                    _ if queue.is_ripe(settings) => now,
                    _ => due,
                });
                if due.is_some_and(|due| due <= now) {
                    self.pause = None;
                    queue.take(self.batch_events, settings.max_batch_bytes, |entry| {
                        self.batch.0.push(entry.item);
                        self.tickets.push_back(entry.ticket);
                    });
                    return true;
                }
                due
            };
            match due {
                Some(due) => drop(timeout_at(due, work.notified()).await),
                None => work.notified().await,
            }
        }
    }

    fn succeed(&mut self) {
        let most = self.shared.settings.max_batch_events;
        self.batch_events = self.batch_events.saturating_mul(2).min(most);
        self.successes += 1;
        self.complete(&Ok(()));
    }

    fn reject(&mut self, error: &SendError) {
        let cause = describe(error);
        self.batch.events().for_each(|it| tracing::warn!(event = it.id, cause, "undeliverable"));
        self.complete(&Err(Undelivered::Rejected(cause)));
    }

    fn split(&mut self) {
        self.batch_events = self.tickets.len().div_ceil(2);
        self.put_back();
    }

    fn back_off(&mut self, error: &SendError) {
        tracing::warn!(cause = describe(error), events = self.tickets.len(), "a send failed");
        self.failures = self.failures.saturating_add(1);
        let pause = Duration::from_secs(1 << (self.failures - 1).min(20));
        let until = Instant::now() + pause.min(self.shared.settings.max_backoff);
        let is_suspect = self.failures >= FAILURES_BEFORE_SPLIT
            || self.batch_events < self.shared.settings.max_batch_events;
        if !is_suspect {
            self.put_back();
        } else if self.tickets.len() > 1 {
            self.split();
        } else if self.strike() >= MOST_STRIKES {
            return self.reject(error);
        } else {
            self.batch_events = 1;
            self.put_back();
            self.shared.queue.lock().rotate();
        }
        self.pause = Some((until, self.shared.queue.lock().phase()));
    }

    /// An outage is no event's fault, so a failure counts only if the sink has taken others since.
    fn strike(&mut self) -> u32 {
        let Some(ticket) = self.tickets.front_mut() else { return 0 };
        if ticket.struck_at.replace(self.successes) != Some(self.successes) {
            ticket.strikes += 1;
        }
        ticket.strikes
    }

    fn put_back(&mut self) {
        let entries = self.batch.0.drain(..).zip(self.tickets.drain(..));
        self.shared.queue.lock().put_back(entries.map(|(item, ticket)| Entry { item, ticket }));
    }

    fn complete(&mut self, result: &Result<(), Undelivered>) {
        self.failures = 0;
        // First the room, so that a completion can queue again.
        self.shared.queue.lock().release(&self.batch.0);
        while let Some(ticket) = self.tickets.pop_front() {
            (ticket.completion)(result.clone());
        }
        self.shared.queue.lock().forget(self.batch.events());
        self.batch.0.clear();
        self.shared.progress.notify_waiters();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        Queue::abandon(&self.shared.queue, |left| {
            let tickets = self.tickets.drain(..).chain(left.into_iter().map(|it| it.ticket));
            tickets.for_each(|ticket| (ticket.completion)(Err(Undelivered::Closed)));
        });
        self.shared.enter(Phase::Finished);
    }
}

/// An error with all its causes.
fn describe(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
