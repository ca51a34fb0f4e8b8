//! Listens to `tracing` on a run's thread: keeps the output on virtual time, and knows which
//! controller is running and which reconciles have not finished.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fmt::{self, Write},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use podsim_kube::Clock;
use tracing::{
    Dispatch, Event, Level, Metadata, Subscriber,
    dispatcher::DefaultGuard,
    field::{Field, Visit},
    level_filters::LevelFilter,
    span::{Attributes, Id, Record},
    subscriber::Interest,
};
use tracing_core::span::Current;

/// The span that `kube::runtime::Controller` opens around each reconcile.
const RECONCILE: &str = "reconciling object";
/// Of these crates only warnings are kept.
const PLUMBING: [&str; 6] = ["kube", "hyper", "tower", "tungstenite", "tokio", "rustls"];
/// Only the last lines are kept.
const MOST_LINES: usize = 20_000;

thread_local! {
    static SINK: RefCell<Option<Sink>> = const { RefCell::new(None) };
}

/// One `tracing` event of the code under test, or a line of a program's output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogLine {
    /// When, since the start of the run.
    pub at: Duration,
    /// Its level.
    pub level: Level,
    /// The controller that logged it, where that is known.
    pub controller: Option<String>,
    /// Its message and fields.
    pub text: String,
    /// What was being reconciled, as `kube::runtime` names it.
    pub(crate) object: Option<String>,
    pub(crate) is_output: bool,
    pub(crate) replica: Option<u32>,
    /// Whether the next instance of its controller had started.
    pub(crate) is_outgoing: bool,
}

/// Whose code runs.
#[derive(Clone, Debug)]
pub(crate) enum CodeOwner {
    Test,
    Controller { name: Arc<str>, replica: Option<u32>, is_outgoing: Arc<AtomicBool> },
}

impl fmt::Display for CodeOwner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Test => f.write_str("the test"),
            Self::Controller { name, .. } => write!(f, "controller {name}"),
        }
    }
}

struct Sink {
    clock: Clock,
    /// The least that a line has to be to be kept.
    level: Level,
    lines: Arc<Mutex<Vec<LogLine>>>,
    /// Whose future is being polled.
    polling: Option<CodeOwner>,
    reconciles: BTreeMap<u64, Reconcile>,
    entered: Vec<u64>,
    last_id: u64,
}

/// A reconcile that has begun and not finished.
#[derive(Clone)]
pub(crate) struct Reconcile {
    pub object: String,
    pub began: Duration,
    owner: Option<CodeOwner>,
    metadata: &'static Metadata<'static>,
    handles: usize,
}

/// Listens on this thread until the guard is dropped.
pub(crate) fn listen(clock: Clock, level: Level, lines: Arc<Mutex<Vec<LogLine>>>) -> DefaultGuard {
    // With only one dispatcher in the process, `tracing` asks the current thread's whether a call
    // site is of interest, and a thread without one would switch it off for all. Hence two.
    static DISPATCHERS: LazyLock<[Dispatch; 2]> =
        LazyLock::new(|| [Dispatch::new(Listener), Dispatch::new(Listener)]);
    SINK.set(Some(Sink {
        clock,
        level,
        lines,
        polling: None,
        reconciles: BTreeMap::new(),
        entered: Vec::new(),
        last_id: 0,
    }));
    tracing::dispatcher::set_default(&DISPATCHERS[0])
}

fn with_sink<T>(act: impl FnOnce(&mut Sink) -> T) -> Option<T> {
    SINK.try_with(|sink| sink.try_borrow_mut().ok()?.as_mut().map(act)).ok().flatten()
}

/// Runs `poll` as `owner`.
pub(crate) fn acting<T>(owner: &CodeOwner, poll: impl FnOnce() -> T) -> T {
    struct Done;
    impl Drop for Done {
        fn drop(&mut self) {
            with_sink(|sink| sink.polling = None);
        }
    }
    with_sink(|sink| sink.polling = Some(owner.clone()));
    let _done = Done;
    poll()
}

/// Whose code runs now. It is not known in a task that the code under test spawned itself.
pub(crate) fn running() -> Option<CodeOwner> {
    with_sink(|sink| sink.running()).flatten()
}

/// The reconcile that has been going on for longest, of those that began after `since`.
pub(crate) fn oldest_reconcile(since: Option<Duration>) -> Option<Reconcile> {
    with_sink(|sink| sink.reconciles.values().find(|open| Some(open.began) > since).cloned())?
}

/// Keeps a line of a program's output, whatever the level: any failure's story shows it.
pub(crate) fn record_output(owner: &CodeOwner, text: String) {
    with_sink(|sink| {
        sink.keep(LogLine { is_output: true, ..sink.line(Some(owner.clone()), Level::INFO, text) });
    });
}

impl Sink {
    fn line(&self, owner: Option<CodeOwner>, level: Level, text: String) -> LogLine {
        let (controller, replica, is_outgoing) = match owner {
            Some(CodeOwner::Controller { name, replica, is_outgoing }) => {
                (Some(name.to_string()), replica, is_outgoing.load(Ordering::Relaxed))
            }
            _ => (None, None, false),
        };
        let (at, object) = (self.clock.elapsed(), self.reconcile().map(|it| it.object.clone()));
        LogLine { at, level, controller, text, object, is_output: false, replica, is_outgoing }
    }

    fn keep(&self, line: LogLine) {
        let mut lines = self.lines.lock();
        if lines.len() == MOST_LINES {
            lines.drain(..MOST_LINES / 2);
        }
        lines.push(line);
    }

    fn running(&self) -> Option<CodeOwner> {
        self.polling.clone().or_else(|| self.reconcile()?.owner.clone())
    }

    fn reconcile(&self) -> Option<&Reconcile> {
        self.reconciles.get(self.entered.last()?)
    }
}

struct Listener;

fn is_of_interest(metadata: &Metadata<'_>) -> bool {
    if metadata.is_span() {
        return metadata.name() == RECONCILE;
    }
    let krate = metadata.target().split([':', '_']).next().unwrap_or_default();
    *metadata.level() <= if PLUMBING.contains(&krate) { Level::WARN } else { Level::DEBUG }
}

impl Subscriber for Listener {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if is_of_interest(metadata) { Interest::sometimes() } else { Interest::never() }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::DEBUG)
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        is_of_interest(metadata)
            && with_sink(|sink| metadata.is_span() || *metadata.level() <= sink.level)
                .unwrap_or_default()
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut object = String::new();
        span.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if field.name() == "object.ref" {
                object = format!("{value:?}");
            }
        });
        let id = with_sink(|sink| {
            sink.last_id += 1;
            let (began, owner) = (sink.clock.elapsed(), sink.running());
            sink.reconciles.insert(
                sink.last_id,
                Reconcile { object, began, owner, metadata: span.metadata(), handles: 1 },
            );
            sink.last_id
        });
        Id::from_u64(id.unwrap_or(u64::MAX))
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let text = (fields.message + &fields.others).trim_start().to_owned();
        with_sink(|sink| sink.keep(sink.line(sink.running(), *event.metadata().level(), text)));
    }

    fn enter(&self, id: &Id) {
        with_sink(|sink| sink.entered.push(id.into_u64()));
    }

    fn exit(&self, _: &Id) {
        with_sink(|sink| sink.entered.pop());
    }

    /// kube carries the span into the reconcile's task as the current one.
    fn current_span(&self) -> Current {
        let current = with_sink(|sink| {
            let id = *sink.entered.last()?;
            Some(Current::new(Id::from_u64(id), sink.reconciles.get(&id)?.metadata))
        });
        current.flatten().unwrap_or_else(Current::none)
    }

    fn clone_span(&self, id: &Id) -> Id {
        with_sink(|sink| {
            if let Some(open) = sink.reconciles.get_mut(&id.into_u64()) {
                open.handles += 1;
            }
        });
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        let closed = with_sink(|sink| {
            let open = sink.reconciles.get_mut(&id.into_u64())?;
            open.handles -= 1;
            (open.handles == 0).then(|| sink.reconciles.remove(&id.into_u64()))
        });
        closed.flatten().is_some()
    }
}

#[derive(Default)]
struct Fields {
    message: String,
    others: String,
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        // Writing to a string cannot fail.
        let _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.others, " {name}={value:?}"),
        };
    }
}
