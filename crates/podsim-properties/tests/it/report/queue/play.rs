//! Plays one case on a paused clock, and notes all that can be seen from outside the reporter.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use podsim_report::{
    Backlog, Batch, Event, EventKind, Failure, Memory, Reporter, SendError, Sender, Undelivered,
};
use podsim_sim::EPOCH;
use tokio::time::{Instant, sleep};

use super::{Case, Offer, Shape, Step, Way};

pub const POISON: &str = "poison";

/// A place in the order of all that is noted, and the time.
pub type Moment = (u64, Instant);

#[derive(Default)]
pub struct Notes {
    ticks: u64,
    pub offers: Vec<Offered>,
    pub attempts: Vec<Attempt>,
    pub backlogs: Vec<Backlog>,
    /// Where `has_pending` was wrong.
    pub lies: Vec<String>,
    /// The most events of one run that were pending at once.
    pub most_pending: usize,
    /// What was held after the sink had been well for long, and after the last shutdown.
    pub left_at_rest: Backlog,
    pub left_at_the_end: Backlog,
}

pub struct Offered {
    pub offer: Offer,
    pub event: Event,
    pub offered: Moment,
    /// `report` does not tell.
    pub accepted: Option<Moment>,
    pub refused: Option<Undelivered>,
    pub completions: Vec<(Moment, Result<(), Undelivered>)>,
}

pub struct Attempt {
    pub events: Vec<Event>,
    pub json: Vec<u8>,
    pub line_bytes: usize,
    /// When the sink took it, if it did.
    pub arrived: Option<Moment>,
}

impl Notes {
    fn now(&mut self) -> Moment {
        self.ticks += 1;
        (self.ticks, Instant::now())
    }
}

type Shared = Arc<Mutex<Notes>>;

struct Tapped(Memory, Shared);

impl Sender for Tapped {
    async fn send(&mut self, batch: &Batch) -> Result<(), SendError> {
        let (events, line_bytes) = (batch.events().cloned().collect(), batch.to_json_lines().len());
        let attempt = Attempt { events, json: batch.to_json(), line_bytes, arrived: None };
        self.1.lock().unwrap().attempts.push(attempt);
        if batch.events().any(|event| event.job.as_deref() == Some(POISON)) {
            return Err(SendError::Unavailable("it broke".into()));
        }
        let sent = self.0.send(batch).await;
        let is_lost = |error: &SendError| format!("{error:?}").contains("lose the answer");
        if sent.as_ref().err().is_none_or(is_lost) {
            let mut notes = self.1.lock().unwrap();
            notes.attempts.last_mut().unwrap().arrived = Some(notes.now());
        }
        sent
    }
}

#[derive(Clone)]
struct Producer(Reporter, Shared);

impl Producer {
    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.1.lock().unwrap()
    }

    fn make(&self, offer: Offer) -> (usize, Event) {
        let mut notes = self.notes();
        let is_diagnostic = offer.shape == Shape::Diagnostic;
        let kind = if is_diagnostic { EventKind::DebugInfo } else { EventKind::Failed };
        let mut event = Event::new(format!("run-{}", offer.run), kind, EPOCH);
        event.id = notes.offers.len().to_string();
        match offer.shape {
            Shape::Failure(bytes) => {
                let mut failure = Failure::default();
                failure.message = "é".repeat(bytes / 2);
                event.failure = Some(failure.into());
            }
            Shape::Diagnostic => {}
            Shape::Monstrous => event.job = Some("x".repeat(2_000)),
            Shape::Rejected => event.job = Some("rejected".into()),
            Shape::Poisonous => event.job = Some(POISON.into()),
        }
        let (offered, completions) = (notes.now(), Vec::new());
        let (accepted, refused) = (None, None);
        notes.offers.push(Offered {
            offer,
            event: event.clone(),
            offered,
            accepted,
            refused,
            completions,
        });
        (notes.offers.len() - 1, event)
    }

    fn completion(&self, index: usize) -> impl FnOnce(Result<(), Undelivered>) + Send + use<> {
        let this = self.clone();
        move |result| {
            let offer = this.notes().offers[index].offer;
            if !this.0.has_pending(&format!("run-{}", offer.run)) {
                this.notes().lies.push(format!("event {index} is not pending in its completion"));
            }
            this.complete(index, result);
            if offer.has_sequel {
                this.try_offer(Offer { way: Way::Try, has_sequel: false, ..offer });
            }
        }
    }

    fn complete(&self, index: usize, result: Result<(), Undelivered>) {
        let mut notes = self.notes();
        let now = notes.now();
        notes.offers[index].completions.push((now, result));
    }

    fn answer(&self, index: usize, answer: Result<(), podsim_report::NotQueued>) {
        let mut notes = self.notes();
        notes.backlogs.push(self.0.backlog());
        match answer {
            Ok(()) => notes.offers[index].accepted = Some(notes.now()),
            Err(refusal) => notes.offers[index].refused = Some(refusal.cause),
        }
    }

    fn try_offer(&self, offer: Offer) {
        let (index, event) = self.make(offer);
        self.answer(index, self.0.try_queue(event, self.completion(index)));
    }

    async fn offer(self, offer: Offer) {
        if offer.way == Way::Try {
            return self.try_offer(offer);
        }
        let (index, event) = self.make(offer);
        if offer.way == Way::Wait {
            self.answer(index, self.0.queue(event, self.completion(index)).await);
        } else {
            self.0.report([event]).await.into_iter().for_each(|it| self.complete(index, it));
        }
    }

    /// Compares `has_pending` with what the producers know.
    fn audit(&self) {
        let mut notes = self.notes();
        let mut open = BTreeMap::<_, (usize, usize)>::new();
        for it in notes.offers.iter().filter(|it| it.completions.is_empty()) {
            let (surely, perhaps) = open.entry(it.offer.run).or_default();
            *surely += usize::from(it.accepted.is_some());
            *perhaps += usize::from(it.offer.way == Way::Report);
        }
        for run in 0..3 {
            let (surely, perhaps) = open.get(&run).copied().unwrap_or_default();
            let says = self.0.has_pending(&format!("run-{run}"));
            if (says && surely + perhaps == 0) || (!says && surely > 0) {
                notes
                    .lies
                    .push(format!("has_pending is {says} for run {run} with {surely} events"));
            }
            notes.most_pending = notes.most_pending.max(surely);
        }
    }
}

pub fn play(case: &Case) -> Notes {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
        let (sink, notes) = (Memory::default(), Shared::default());
        sink.set_delay(case.delay);
        sink.reject(|event| event.job.as_deref() == Some("rejected"));
        let tapped = Tapped(sink.clone(), Arc::clone(&notes));
        let (reporter, delivery) = Reporter::new(tapped, case.settings.clone()).unwrap();
        let (producer, delivery) = (Producer(reporter, notes), tokio::spawn(delivery));
        let plain = |run| Offer { way: Way::Try, run, shape: Shape::Failure(0), has_sequel: false };
        for (pause, step) in &case.steps {
            sleep(*pause).await;
            match *step {
                Step::Offer(offer) => drop(tokio::spawn(producer.clone().offer(offer))),
                Step::Flood => (0..300).for_each(|_| producer.try_offer(plain(0))),
                Step::Down(is_down) => sink.set_down(is_down),
                Step::LoseAnswer => sink.lose_answers(1),
                Step::Hang(hangs) => {
                    sink.set_delay(if hangs { Duration::from_hours(1) } else { case.delay })
                }
                Step::Shutdown(within) => producer.0.shutdown(within).await,
                Step::DropDelivery => delivery.abort(),
            }
            tokio::task::yield_now().await;
            producer.audit();
        }
        sink.set_down(false);
        sink.set_delay(case.delay);
        // Only other traffic shows that it is an event, and not the sink, that is at fault.
        for _ in 0..200 {
            sleep(Duration::from_mins(5)).await;
            if producer.0.backlog().events == 0 {
                break;
            }
            producer.try_offer(plain(9));
        }
        producer.audit();
        producer.notes().left_at_rest = producer.0.backlog();
        producer.0.shutdown(Duration::ZERO).await;
        sleep(Duration::from_secs(1)).await;
        producer.notes().left_at_the_end = producer.0.backlog();
        std::mem::take(&mut *producer.notes())
    })
}
