//! Runs a world on a thread of its own, and watches that thread from outside.

use std::{
    future::poll_fn,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::{
        Arc, OnceLock,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use futures::FutureExt;
use podsim_hermetic::{OnConnect, Seal};
use podsim_kube::{Clock, duration};
use tokio::runtime::{Builder, Runtime};
use tracing::Level;

use crate::{
    Failure, FailureKind, Io, Pace, Report, Setup, World, ending,
    exits::{Exit, RunId},
    explore::Finding,
    logs::{self, Actor},
    panics,
    recorder::Recorder,
    referee::Referee,
};

/// Debug builds of large futures need more than a thread's default.
const STACK_BYTES: usize = 16 << 20;
/// The stall budget is spent in this many looks, so that a suspended process loses only one.
const LOOKS: u32 = 20;

/// What the watching thread sees of a run.
struct Watched {
    id: RunId,
    referee: Arc<Referee>,
    recorder: Recorder,
    world: OnceLock<World>,
}

/// What the watching thread is told.
enum News<T> {
    Ended(Box<Report<T>>),
    Exiting(Exit),
}

/// Starts a world on a fresh thread with a paused clock, and runs `body` in it.
///
/// The run ends when `body` returns, or at the first failure, which drops it.
pub fn run<T, F>(setup: Setup, body: impl FnOnce(World) -> F + Send + 'static) -> Report<T>
where
    F: Future<Output = T>,
    T: Send + 'static,
{
    try_run(setup, async |world| Ok(body(world).await))
}

/// As [`run`], for a body that may fail. Its failure gets the notes that any other would.
pub fn try_run<T, F>(setup: Setup, body: impl FnOnce(World) -> F + Send + 'static) -> Report<T>
where
    F: Future<Output = Result<T, Failure>>,
    T: Send + 'static,
{
    let (id, referee) = (RunId::next(), Arc::new(Referee::new(&setup.budget)));
    let watched =
        Arc::new(Watched { id, referee, recorder: Recorder::default(), world: OnceLock::new() });
    let (sender, receiver) = mpsc::channel();
    let (sender, setup) = (Arc::new(sender), Arc::new(setup));
    // It holds the sender weakly, so that a thread that dies still closes the channel.
    let alarm = Arc::downgrade(&sender);
    let alarm = move |exit| drop(alarm.upgrade().map(|sender| sender.send(News::Exiting(exit))));
    let _armed = setup.last_words.is_some().then(|| id.on_exit(alarm));
    let shared = (Arc::clone(&setup), Arc::clone(&watched));
    let thread = namesake_thread().stack_size(STACK_BYTES).spawn(move || {
        let (setup, watched) = shared;
        id.claim_this_thread();
        let report = match setup.pace {
            Pace::Virtual => simulate(&setup, &watched, body),
            Pace::Wall { speed } => follow_the_wall_clock(&setup, speed, &watched, body),
        };
        // The watcher is gone only if it has given up on this thread.
        let _ = sender.send(News::Ended(Box::new(report)));
    });
    if let Err(error) = thread {
        return Report::of(Err(cannot_start("a thread", &error)));
    }
    watched.wait(&receiver, &setup)
}

/// A thread that has the name of this one: insta names a snapshot after its thread.
pub(crate) fn namesake_thread() -> thread::Builder {
    thread::Builder::new().name(thread::current().name().unwrap_or("podsim").to_owned())
}

impl Watched {
    fn wait<T>(&self, receiver: &mpsc::Receiver<News<T>>, setup: &Setup) -> Report<T> {
        // On the wall clock, to wait is not to stall.
        let stall = if setup.pace == Pace::Virtual { setup.budget.stall } else { Duration::MAX };
        let (mut last, mut idle_looks) = (None, 0);
        loop {
            match receiver.recv_timeout(stall / LOOKS) {
                Ok(News::Ended(report)) => return *report,
                Ok(News::Exiting(exit)) => self.report_exit(exit, setup),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
            let progress =
                (self.referee.progress(), self.world.get().map(|world| world.server().revision()));
            idle_looks = if last.replace(progress) == Some(progress) { idle_looks + 1 } else { 0 };
            if idle_looks == LOOKS {
                // A thread that spins but yields sees this and ends. Any other is left behind.
                self.referee.fail_now(FailureKind::Blocked, blocked(stall));
            } else if idle_looks > LOOKS {
                break;
            }
        }
        self.report_from_outside()
    }

    fn report_exit(&self, exit: Exit, setup: &Setup) {
        self.referee.fail_now(FailureKind::Exit, exit.to_string());
        let finding = Finding::of(setup.seed, &setup.faults, self.report_from_outside());
        if let Some((last_words, finding)) = setup.last_words.as_ref().zip(finding) {
            last_words.say(finding);
        }
    }

    fn report_from_outside<T>(&self) -> Report<T> {
        let lost = || cannot_start("the run", &"its thread ended without a report");
        let mut report = Report::of(Err(self.referee.failure().unwrap_or_else(lost)));
        if let Some(world) = self.world.get() {
            (report.start, report.strikes) = (world.clock().epoch(), world.injector().strikes());
        }
        self.recorder.complete(report)
    }
}

fn blocked(stall: Duration) -> String {
    format!(
        "the run made no progress for {} of real time: something loops without waiting, \
         deadlocks on a blocking lock, or blocks the thread",
        duration::format(stall)
    )
}

fn cannot_start(what: &str, cause: &dyn std::fmt::Display) -> Failure {
    let message = format!("could not start {what}: {cause}");
    Failure { kind: FailureKind::Setup, message, at: Duration::ZERO }
}

fn simulate<T, F>(setup: &Setup, watched: &Watched, body: impl FnOnce(World) -> F) -> Report<T>
where
    F: Future<Output = Result<T, Failure>>,
{
    let seal = Seal::new(setup.seed);
    let clock = Arc::new(OnceLock::new());
    // Without a file descriptor to spare, a run can still do all but wait for signals.
    let runtime = runtime(setup, setup.io != Io::None, watched, &clock)
        .or_else(|_| runtime(setup, false, watched, &clock));
    let runtime = match runtime {
        Ok(runtime) => runtime,
        Err(error) => return Report::of(Err(cannot_start("a runtime", &error))),
    };
    let report = runtime.block_on(async {
        let start = ending::start_of(setup);
        let clock = clock.get_or_init(|| Clock::starting_at(start));
        seal.follow_tokio(start.as_duration().unsigned_abs());
        inhabit(setup, clock, watched, body).await
    });
    // The verdict stands, whatever the tasks do as they are dropped.
    let _ = catch_unwind(AssertUnwindSafe(|| runtime.shutdown_background()));
    report
}

fn follow_the_wall_clock<T, F>(
    setup: &Setup,
    speed: f64,
    watched: &Watched,
    body: impl FnOnce(World) -> F,
) -> Report<T>
where
    F: Future<Output = Result<T, Failure>>,
{
    match Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            runtime.block_on(inhabit(setup, &Clock::wall().sped_up(speed), watched, body))
        }
        Err(error) => Report::of(Err(cannot_start("a runtime", &error))),
    }
}

/// Starts the world on this thread's runtime, and runs `body` in it.
async fn inhabit<T, F>(
    setup: &Setup,
    clock: &Clock,
    watched: &Watched,
    body: impl FnOnce(World) -> F,
) -> Report<T>
where
    F: Future<Output = Result<T, Failure>>,
{
    let referee = &watched.referee;
    panics::watch_this_thread(Arc::clone(referee), clock.clone());
    let level = if setup.keep_history { Level::DEBUG } else { Level::WARN };
    let _listening = logs::listen(clock.clone(), level, Arc::clone(&watched.recorder.lines));
    match World::with_referee(setup, clock.clone(), Arc::clone(referee)) {
        Ok(world) => {
            watched.world.get_or_init(|| world.clone());
            watched.recorder.follow(world.server(), setup);
            watched.recorder.complete(supervise(setup, &world, body).await)
        }
        Err(failure) => Report::of(Err(failure)),
    }
}

fn runtime(
    setup: &Setup,
    with_io: bool,
    Watched { id, referee, .. }: &Watched,
    clock: &Arc<OnceLock<Clock>>,
) -> std::io::Result<Runtime> {
    let mut builder = Builder::new_current_thread();
    if with_io {
        builder.enable_all();
    }
    builder.enable_time().start_paused(true);
    #[cfg(tokio_unstable)]
    builder.rng_seed(tokio::runtime::RngSeed::from_bytes(&setup.seed.to_le_bytes()));
    let (id, failing) = (*id, Arc::clone(referee));
    let on_connect: OnConnect = Arc::new(move |target| {
        failing.fail_now(FailureKind::Network, refused_connection(target));
    });
    let has_network = setup.io == Io::Network;
    let confine = move || {
        id.claim_this_thread();
        match has_network {
            true => podsim_hermetic::hide_the_real_cluster(),
            false => podsim_hermetic::refuse_network(Arc::clone(&on_connect)),
        }
    };
    confine();
    builder.on_thread_start(confine);
    let (referee, clock) = (Arc::clone(referee), Arc::clone(clock));
    builder.on_thread_unpark(move || {
        clock.get().into_iter().for_each(|clock| referee.tick(clock.elapsed()))
    });
    builder.build()
}

fn refused_connection(target: &str) -> String {
    format!(
        "{} tried to reach {target} over the real network, and was stopped\n\
         If that is a cluster: `Client::try_default()` reads your kubeconfig. Use the client that \
         podsim hands to the controller.\n\
         Any other service needs a fake, because virtual time does not wait for its answers; or \
         see `Sim::allow_network`.",
        logs::running().map_or("the code under test".to_owned(), |actor| actor.to_string())
    )
}

async fn supervise<T, F>(setup: &Setup, world: &World, body: impl FnOnce(World) -> F) -> Report<T>
where
    F: Future<Output = Result<T, Failure>>,
{
    let whole = async {
        ending::begin_variant(world, setup);
        let returned = body(world.clone()).await?;
        ending::end_variant(world, setup).await;
        world.await_slow_reconciles().await.map(|()| returned)
    };
    let mut body = pin!(AssertUnwindSafe(whole).catch_unwind());
    let body = poll_fn(|task| logs::acting(&Actor::Test, || body.as_mut().poll(task)));
    let outcome = tokio::select! {
        biased;
        failure = world.failed() => Err(failure),
        returned = body => returned.unwrap_or_else(|_| {
            Err(world.failure(FailureKind::Panic(String::new()), "the test panicked"))
        }),
        () = world.clock().sleep(setup.budget.time) => {
            let budget = duration::format(setup.budget.time);
            let message = format!("the test still waits after {budget} of virtual time: a deadlock, or a wait for what never comes");
            Err(world.failure(FailureKind::Deadlock, message))
        }
    };
    world.finish(outcome)
}
