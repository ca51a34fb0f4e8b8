//! How many events a second pass through the queue to a sink that does nothing, and what the queue
//! costs while its sink is down. Each event is made, encoded as JSON, batched and completed.
#![allow(clippy::unwrap_used)]

use std::{
    hint::black_box,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use k8s_openapi::jiff::Timestamp;
use podsim_report::{
    Batch, Event, EventKind, Memory, PodRef, QueueSettings, Reporter, SendError, Sender,
};
use tokio::runtime::{Builder, Runtime};

/// As in the `podsim` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Five times what the queue holds, so that the producer has to wait.
const EVENTS: u64 = 50_000;

struct Nothing;

impl Sender for Nothing {
    async fn send(&mut self, batch: &Batch) -> Result<(), SendError> {
        black_box(batch);
        Ok(())
    }
}

/// As the watcher makes them, each of another run: some 300 bytes of JSON.
fn event(index: u64) -> Event {
    let time = Timestamp::constant(1_800_000_000, 0);
    let mut event = Event::new(format!("01jd3c2v7k8m{index:014}"), EventKind::Running, time);
    let mut pod = PodRef::default();
    pod.namespace = "batch".into();
    pod.name = "armada-01jd3c2v7k8m9n0p1q2r3s4t5v-0".into();
    pod.uid = "0b7e6c1e-52f4-4f0c-9f0e-3f1c2a4b5d6e".into();
    (event.pod, event.node) = (Some(pod), Some("node-17".into()));
    event
}

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

fn through_the_queue(criterion: &mut Criterion) {
    static DELIVERED: AtomicU64 = AtomicU64::new(0);
    let runtime = runtime();
    let pass = || async {
        let (reporter, delivery) = Reporter::new(Nothing, QueueSettings::default()).unwrap();
        let count = |result: Result<_, _>| {
            DELIVERED.fetch_add(result.is_ok().into(), Relaxed);
        };
        let produce = async {
            for index in 0..EVENTS {
                reporter.queue(event(index), count).await.unwrap();
            }
            reporter.shutdown(Duration::from_secs(1)).await;
        };
        tokio::join!(produce, delivery);
        assert_eq!(DELIVERED.swap(0, Relaxed), EVENTS);
    };
    let mut group = criterion.benchmark_group("report");
    group.throughput(Throughput::Elements(EVENTS)).sample_size(20);
    group.bench_function("delivered", |bencher| bencher.iter(|| runtime.block_on(pass())));
    group.finish();
}

/// In KiB, where the system says.
fn resident_size() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    size.trim().strip_suffix(" kB")?.parse().ok()
}

/// Each round offers as many events again, and lets the reporter try for another ten minutes.
fn while_the_sink_is_down(criterion: &mut Criterion) {
    let (runtime, sink) = (runtime(), Memory::default());
    sink.set_down(true);
    let (reporter, delivery) = Reporter::new(sink, QueueSettings::default()).unwrap();
    runtime.spawn(delivery);
    let mut offered = 0;
    let mut round = || {
        runtime.block_on(async {
            for index in offered..offered + EVENTS {
                black_box(reporter.try_queue(event(index), drop).is_ok());
            }
            tokio::time::sleep(Duration::from_mins(10)).await;
        });
        offered += EVENTS;
        offered
    };
    let mut sizes = Vec::new();
    // The allocator has settled by the first look.
    for rounds in [10, 10, 20] {
        let offered = (0..rounds).map(|_| round()).last().unwrap();
        let (backlog, resident) = (reporter.backlog(), resident_size());
        println!("sink down, {offered} events offered: {backlog:?}, resident {resident:?} KiB");
        assert_eq!(backlog.events, QueueSettings::default().max_events);
        sizes.extend(resident);
    }
    // The allocator takes memory 2 MiB at a time. This allows less than three bytes an event.
    assert!(sizes.iter().all(|size| *size <= sizes[0] + 4096), "memory grows: {sizes:?}");
    let mut group = criterion.benchmark_group("report");
    group.throughput(Throughput::Elements(EVENTS)).sample_size(20);
    group.bench_function("refused", |bencher| bencher.iter(&mut round));
    group.finish();
}

// Memory first, while the allocator has none to spare that could hide a leak.
criterion_group!(benches, while_the_sink_is_down, through_the_queue);
criterion_main!(benches);
