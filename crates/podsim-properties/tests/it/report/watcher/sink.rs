//! The sink of one run: it notes what arrives, and acts on it as a scheduler would.

use std::{
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use podsim_report::{Batch, Event, EventKind, SendError, Sender};
use podsim_sim::Connection;

use super::play::Stage;

const REJECTS_FOR: Duration = Duration::from_mins(1);

#[derive(Clone, Debug)]
pub struct Delivery {
    pub event: Event,
    pub at: Duration,
    /// The last write to the cluster before it.
    pub revision: u64,
}

impl fmt::Display for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Event { id, kind, failure, .. } = &self.event;
        write!(f, "{:?} the sink gets {id}: {kind:?} {failure:?}", self.at)
    }
}

pub type Deliveries = Arc<Mutex<Vec<Delivery>>>;

#[derive(Clone)]
pub struct Sink {
    pub stage: Stage,
    pub connection: Connection,
}

impl Sender for Sink {
    async fn send(&mut self, batch: &Batch) -> Result<(), SendError> {
        self.deliver(batch.events().cloned().collect()).await
    }
}

impl Sink {
    pub async fn deliver(&self, events: Vec<Event>) -> Result<(), SendError> {
        let Stage { case, world, .. } = &self.stage;
        let now = world.clock().elapsed();
        if case.outage.as_ref().is_some_and(|outage| outage.contains(&now)) {
            return Err(SendError::Unavailable("it is down".into()));
        }
        let is_bad = |it: &Event| Some(it.kind) == case.rejected && it.run.starts_with("job-0.");
        if now < REJECTS_FOR && events.iter().any(is_bad) {
            return Err(SendError::Rejected("it is picky".into()));
        }
        let names: Vec<_> = events.iter().map(|event| event.id.clone()).collect();
        let receive = async { events.into_iter().for_each(|event| self.receive(event)) };
        let sent = self.connection.send_outbound(&names, receive).await;
        sent.map_err(|error| SendError::Unavailable(error.into()))
    }

    fn receive(&self, event: Event) {
        let Stage { case, world, deliveries, .. } = &self.stage;
        let (at, revision) = (world.clock().elapsed(), world.server().revision());
        let is_retried = matches!(event.kind, EventKind::Failed | EventKind::LeaseReturned);
        let first_run = event.run.strip_prefix("job-").and_then(|run| run.strip_suffix(".1"));
        let job = first_run.filter(|_| is_retried && case.resubmits).map(|it| it.parse().unwrap());
        deliveries.lock().unwrap().push(Delivery { event, at, revision });
        job.into_iter().for_each(|job| self.stage.retry(job));
    }
}
