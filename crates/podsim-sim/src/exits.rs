//! Code under test that calls `process::exit`.
//!
//! Nothing can stop that, and a process exits only once, so the run cannot be repeated or shrunk.
//! The thread that exits is held, while the one that watches its run tells what it knows.

use std::{
    cell::Cell,
    collections::BTreeMap,
    fmt,
    io::{self, Write},
    sync::{
        Arc, Once,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::Duration,
};

use parking_lot::Mutex;

use crate::explore::Finding;

/// The exit code of a test executable in which a test has failed.
const TEST_FAILED: i32 = 101;
/// The exit goes on after this long, should the watcher fail to end the process.
const LONGEST_REPORT: Duration = Duration::from_mins(1);

/// Makes the report on a run in which the process began to exit.
#[derive(Clone)]
pub struct ExitReporter(pub Arc<dyn Fn(Finding) -> String + Send + Sync>);

/// Whose thread is exiting.
#[derive(Clone, Copy)]
pub(crate) enum Exit {
    OfThisRun,
    OfAnUnknownThread,
}

type Alarm = Box<dyn Fn(Exit) + Send>;

static ALARMS: Mutex<BTreeMap<RunId, Alarm>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// It has no destructor, so it can still be read during the exit.
    static RUN: Cell<Option<RunId>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RunId(u64);

impl RunId {
    pub fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    pub fn claim_this_thread(self) {
        RUN.set(Some(self));
    }

    /// Calls `alarm` if the process begins to exit, for as long as the result lives.
    pub fn on_exit(self, alarm: impl Fn(Exit) + Send + 'static) -> Armed {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| podsim_hermetic::at_exit(raise_the_alarm));
        ALARMS.lock().insert(self, Box::new(alarm));
        Armed(self)
    }
}

pub(crate) struct Armed(RunId);

impl Drop for Armed {
    fn drop(&mut self) {
        ALARMS.lock().remove(&self.0);
    }
}

extern "C" fn raise_the_alarm() {
    let alarms = ALARMS.lock();
    let own = RUN.get().and_then(|run| alarms.get(&run)).map(|alarm| (alarm, Exit::OfThisRun));
    let any = || alarms.values().next().map(|alarm| (alarm, Exit::OfAnUnknownThread));
    if let Some((alarm, exit)) = own.or_else(any) {
        alarm(exit);
        // With the lock held no run ends, so no test passes in the meantime.
        thread::sleep(LONGEST_REPORT);
    }
}

impl ExitReporter {
    pub(crate) fn say(&self, finding: Finding) -> ! {
        let test = thread::current().name().unwrap_or("a test").to_owned();
        // What `eprintln!` writes, the test harness would keep and never show.
        let _ = writeln!(io::stderr(), "\npodsim: {test} failed\n{}", (self.0)(finding));
        podsim_hermetic::exit_at_once(TEST_FAILED)
    }
}

impl fmt::Debug for ExitReporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExitReporter").finish_non_exhaustive()
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OfThisRun => "the code under test called `process::exit`",
            Self::OfAnUnknownThread => "another thread called `process::exit` during this run",
        })?;
        f.write_str(
            ", which ends all tests of this executable\n\
             note: return an error instead; after a fault podsim then starts the controller again",
        )
    }
}
