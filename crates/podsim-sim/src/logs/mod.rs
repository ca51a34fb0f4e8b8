//! Listens to what the code under test says on a run's thread: keeps it on virtual time, and knows
//! which controller is running and which reconciles have not finished.

mod facade;
mod line;
mod printing;
mod spans;

use std::{
    cell::RefCell,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use podsim_kube::Clock;
use tracing::{Level, dispatcher::DefaultGuard};

use self::spans::Spans;
pub use self::{line::LogLine, printing::Printing};
pub(crate) use self::{
    line::{SpanField, gist},
    printing::{keep_printed, without_its_time},
    spans::{OBJECT_FIELD, Reconcile},
};

/// Of these crates only warnings are kept.
const PLUMBING: &str = "kube kube_client kube_core kube_runtime h2 hyper hyper_openssl \
    hyper_rustls hyper_timeout hyper_util mio reqwest rustls rustls_native_certs \
    rustls_platform_verifier tokio tokio_rustls tokio_tungstenite tokio_util tower tower_http \
    tracing tungstenite";

thread_local! {
    static SINK: RefCell<Option<Sink>> = const { RefCell::new(None) };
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
    /// Whether to keep DEBUG lines and the fields of spans, and not only warnings.
    keeps_all: bool,
    lines: Arc<Mutex<Vec<LogLine>>>,
    /// Whose future is being polled.
    polling: Option<CodeOwner>,
    spans: Spans,
}

/// Listens on this thread until the guard is dropped.
pub(crate) fn listen(
    clock: Clock,
    keeps_all: bool,
    lines: Arc<Mutex<Vec<LogLine>>>,
) -> DefaultGuard {
    if keeps_all {
        facade::listen();
    }
    SINK.set(Some(Sink { clock, keeps_all, lines, polling: None, spans: Spans::default() }));
    spans::listen()
}

fn with_sink<T>(act: impl FnOnce(&mut Sink) -> T) -> Option<T> {
    SINK.try_with(|sink| sink.try_borrow_mut().ok()?.as_mut().map(act)).ok().flatten()
}

/// Whether any run would keep a line of this level from the module `target`.
fn is_of_interest(target: &str, level: Level) -> bool {
    let krate = target.split(':').next().unwrap_or_default();
    level <= Level::WARN || level <= Level::DEBUG && PLUMBING.split(' ').all(|it| it != krate)
}

/// Whether this thread's run keeps it.
fn is_wanted(target: &str, level: Level) -> bool {
    with_sink(|sink| sink.keeps_all || level <= Level::WARN).unwrap_or_default()
        && is_of_interest(target, level)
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
pub(crate) fn oldest_reconcile(since: Option<Duration>) -> Option<Arc<Reconcile>> {
    with_sink(|sink| sink.spans.reconciles().find(|open| Some(open.began) > since).cloned())?
}

/// Keeps a line of a program's output, in any run.
pub(crate) fn record_output(owner: &CodeOwner, text: String) {
    with_sink(|sink| sink.keep(Some(owner.clone()), LogLine::printed(sink.clock.elapsed(), text)));
}

impl Sink {
    fn log(&self, level: Level, text: String, fields: Vec<SpanField>) {
        let line = LogLine { fields, ..LogLine::new(self.clock.elapsed(), level, text) };
        self.keep(self.running(), line);
    }

    fn keep(&self, owner: Option<CodeOwner>, mut line: LogLine) {
        if let Some(CodeOwner::Controller { name, replica, is_outgoing }) = owner {
            (line.controller, line.replica) = (Some(name.to_string()), replica);
            line.is_outgoing = is_outgoing.load(Ordering::Relaxed);
        }
        line.add_to(&mut self.lines.lock());
    }

    fn running(&self) -> Option<CodeOwner> {
        self.polling.clone().or_else(|| self.spans.current_reconcile()?.owner.clone())
    }
}
