//! A `Reporter` alone, under generated bounds, producers and moods of the sink.

mod judge;
mod play;

use std::time::Duration;

use podsim_report::QueueSettings;
use proptest::{collection::vec, prelude::*, sample::select};

#[derive(Clone, Debug)]
struct Case {
    settings: QueueSettings,
    /// How long the sink takes for a batch, until a step says otherwise.
    delay: Duration,
    /// Each after a pause.
    steps: Vec<(Duration, Step)>,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Offer(Offer),
    /// More events of one run than a byte can count.
    Flood,
    Down(bool),
    LoseAnswer,
    /// The sink takes longer than the timeout, or is quick again.
    Hang(bool),
    Shutdown(Duration),
    DropDelivery,
}

#[derive(Clone, Copy, Debug)]
struct Offer {
    way: Way,
    run: u8,
    shape: Shape,
    /// Its completion queues another.
    has_sequel: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Way {
    Try,
    Wait,
    Report,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    /// With a message of so many bytes.
    Failure(usize),
    Diagnostic,
    /// Too large, with nothing that could be left out.
    Monstrous,
    /// The sink says that it will not take it.
    Rejected,
    /// The sink breaks on it, as if it were down.
    Poisonous,
}

fn any_step(is_healthy: bool) -> BoxedStrategy<Step> {
    let failure = select(&[0, 0, 300, 850, 9_000][..]).prop_map(Shape::Failure);
    let harmless =
        prop_oneof![12 => failure, 5 => Just(Shape::Diagnostic), 1 => Just(Shape::Monstrous)];
    let harmful = select(&[Shape::Rejected, Shape::Rejected, Shape::Poisonous][..]);
    let shape = if is_healthy {
        harmless.boxed()
    } else {
        prop_oneof![12 => harmless, 1 => harmful].boxed()
    };
    let way = select(&[Way::Try, Way::Try, Way::Wait, Way::Wait, Way::Report][..]);
    let offer = (way, 0..3_u8, shape, proptest::bool::weighted(0.15)).prop_map(
        |(way, run, shape, has_sequel)| Step::Offer(Offer { way, run, shape, has_sequel }),
    );
    if is_healthy {
        return offer.boxed();
    }
    prop_oneof![
        120 => offer,
        2 => Just(Step::Flood),
        12 => any::<bool>().prop_map(Step::Down),
        5 => Just(Step::LoseAnswer),
        4 => any::<bool>().prop_map(Step::Hang),
        3 => select(&[0, 5, 100][..]).prop_map(|it| Step::Shutdown(Duration::from_secs(it))),
        1 => Just(Step::DropDelivery),
    ]
    .boxed()
}

fn any_case() -> impl Strategy<Value = Case> {
    let millis = |choices: &'static [u64]| select(choices).prop_map(Duration::from_millis);
    let events = (select(&[1, 3, 6, 400, 400][..]), select(&[1, 3, 8, 200][..]));
    let bytes = (select(&[1024, 2000, 1 << 16][..]), select(&[1, 3, 100, 100][..]));
    let steps = proptest::bool::weighted(0.25).prop_flat_map(move |is_healthy| {
        vec((millis(&[0, 0, 0, 0, 100, 1_500, 20_000]), any_step(is_healthy)), 1..40)
    });
    (events, bytes, millis(&[0, 2_000, 2_000]), millis(&[0, 0, 700]), steps).prop_map(
        |(events, (batch_bytes, batches), linger, delay, steps)| {
            let mut settings = QueueSettings::default();
            (settings.max_events, settings.max_batch_events) = events;
            (settings.max_batch_bytes, settings.max_bytes) = (batch_bytes, batch_bytes * batches);
            settings.linger = linger;
            Case { settings, delay, steps }
        },
    )
}

#[test]
fn every_accepted_event_is_completed_once_in_order_and_within_bounds() {
    let judge = |case: &Case, coverage: &mut _| judge::judge(case, &play::play(case), coverage);
    let expected = ["refused: Full", "refused: TooLarge", "refused: Closed", "completed: Ok"];
    let completions = ["completed: Shed", "completed: Rejected", "completed: Closed"];
    super::holds(any_case(), judge, &[&expected[..], &completions].concat());
}
