//! Runs a world on a thread of its own, and watches that thread from outside.

use std::{
    future::poll_fn,
    io,
    panic::AssertUnwindSafe,
    pin::pin,
    sync::{
        Arc, OnceLock,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use futures::FutureExt;
use parking_lot::Mutex;
use podsim_hermetic::{OnConnect, Seal};
use podsim_kube::{Clock, duration};
use tokio::runtime::Builder;

use crate::{
    Backend, Failure, FailureKind, Io, LevelFilter, LogLine, Pace, Report, Setup, World,
    controllers::runtimes,
    ending,
    exits::{Exit, RunId},
    explore::Finding,
    faults::Aim,
    limits::RunLimits,
    logs::{self, CodeOwner},
    panics,
};

/// Debug builds of large futures need more than a thread's default.
const STACK_BYTES: usize = 16 << 20;
/// The stall budget is spent in this many looks, so that a suspended process loses only one.
const LOOKS: u32 = 20;

/// What the watching thread sees of a run.
struct Watched {
    id: RunId,
    limits: Arc<RunLimits>,
    logs: Arc<Mutex<Vec<LogLine>>>,
    log_level: LevelFilter,
    world: OnceLock<World>,
}

/// What the watching thread is told.
enum News<T> {
    Ended(Box<Report<T>>),
    Exiting(Exit),
}

/// Starts a world on a fresh thread with a paused clock, around the backend that `start` makes
/// there, and runs `body` in it.
///
/// The run ends when `body` returns, or at the first failure, which drops `body`. A failure that
/// `body` returns gets the notes that any other would.
pub fn run<B: Backend, T, F>(
    setup: Setup,
    start: impl FnOnce(&Setup, &Clock) -> Result<Arc<B>, Failure> + Send + 'static,
    body: impl FnOnce(World, Arc<B>) -> F + Send + 'static,
) -> Report<T>
where
    F: Future<Output = Result<T, Failure>>,
    T: Send + 'static,
{
    let (id, limits) = (RunId::next(), Arc::new(RunLimits::new(&setup.budget)));
    let (logs, log_level) = (Arc::default(), setup.log_level);
    let watched = Arc::new(Watched { id, limits, logs, log_level, world: OnceLock::new() });
    let (sender, receiver) = mpsc::channel();
    let (sender, setup) = (Arc::new(sender), Arc::new(setup));
    // It holds the sender weakly, so that a thread that dies still closes the channel.
    let alarm = Arc::downgrade(&sender);
    let alarm = move |exit| drop(alarm.upgrade().map(|sender| sender.send(News::Exiting(exit))));
    let _armed = setup.exit_reporter.is_some().then(|| id.on_exit(alarm));
    let shared = (Arc::clone(&setup), Arc::clone(&watched));
    let thread = watched.spawn(&setup, move || {
        let (setup, watched) = shared;
        id.claim_this_thread();
        let inhabit = async |clock| inhabit(&setup, clock, &watched, start, body).await;
        let report = match setup.pace {
            Pace::Virtual => simulate(&setup, &watched, inhabit),
            Pace::Wall { speed } => follow_the_wall_clock(speed, inhabit),
        };
        let report =
            report.unwrap_or_else(|error| Report::of(Err(cannot_start("a runtime", &error))));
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
    fn spawn(&self, setup: &Setup, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let thread = namesake_thread().stack_size(STACK_BYTES);
        if !(matches!(setup.aim, Aim::Learning) || setup.printing.is_kept()) {
            return thread.spawn(body).map(drop);
        }
        let (lines, limits) = (Arc::clone(&self.logs), Arc::clone(&self.limits));
        let on_line = Arc::new(move |text| logs::keep_printed(text, &lines, limits.now()));
        // A thread that outlives the run prints again as any other does.
        podsim_hermetic::spawn_diverted(thread, Arc::downgrade(&on_line) as _, move || {
            body();
            drop(on_line);
        })
        .map(drop)
    }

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
            let writes = self.world.get().map(|world| world.history().recorder.count_writes());
            let progress = (self.limits.progress(), writes);
            idle_looks = if last.replace(progress) == Some(progress) { idle_looks + 1 } else { 0 };
            if idle_looks == LOOKS {
                // A thread that spins but yields sees this and ends. Any other is left behind.
                self.limits.fail_now(FailureKind::Blocked, blocked(stall));
            } else if idle_looks > LOOKS {
                break;
            }
        }
        self.report_from_outside()
    }

    fn report_exit(&self, exit: Exit, setup: &Setup) {
        self.limits.fail_now(FailureKind::Exit, exit.to_string());
        let finding = Finding::of(setup.seed, &setup.faults, self.report_from_outside());
        if let Some((exit_reporter, finding)) = setup.exit_reporter.as_ref().zip(finding) {
            exit_reporter.say(finding);
        }
    }

    fn report_from_outside<T>(&self) -> Report<T> {
        let lost = || cannot_start("the run", &"its thread ended without a report");
        let outcome = Err(self.limits.failure().unwrap_or_else(lost));
        self.complete(match self.world.get() {
            Some(world) => world.report_so_far(outcome),
            None => Report::of(outcome),
        })
    }

    fn complete<T>(&self, mut report: Report<T>) -> Report<T> {
        report.logs = std::mem::take(&mut self.logs.lock());
        report.log_level = self.log_level;
        report.hide_secrets();
        report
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
    Failure::of_setup(format!("could not start {what}: {cause}"))
}

fn simulate<T>(
    setup: &Setup,
    watched: &Watched,
    inhabit: impl AsyncFnOnce(Clock) -> T,
) -> io::Result<T> {
    let seal = Seal::new(setup.seed);
    seal.follow_connections(setup.budget.stall, setup.experience.clone());
    let clock = Arc::new(OnceLock::<Clock>::new());
    let new_builder = confine(setup, watched);
    let build = |with_io: bool| {
        let mut builder = new_builder();
        if with_io {
            builder.enable_all();
        }
        let (limits, clock) = (Arc::clone(&watched.limits), Arc::clone(&clock));
        let tick = move || clock.get().into_iter().for_each(|clock| limits.tick(clock.elapsed()));
        runtimes::prepare_host(&mut builder);
        builder.enable_time().start_paused(true).on_thread_unpark(tick).build()
    };
    // Without a file descriptor to spare, a run can still do all but wait for signals.
    let runtime = build(setup.io != Io::None).or_else(|_| build(false))?;
    let report = runtimes::host(&runtime, new_builder, async {
        let start = ending::start_of(setup);
        let clock = clock.get_or_init(|| Clock::starting_at(start));
        seal.follow_tokio(start.as_duration().unsigned_abs());
        inhabit(clock.clone()).await
    });
    // The verdict stands, whatever the tasks do as they are dropped.
    panics::ignore(|| runtime.shutdown_background());
    Ok(report)
}

fn follow_the_wall_clock<T>(speed: f64, inhabit: impl AsyncFnOnce(Clock) -> T) -> io::Result<T> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(inhabit(Clock::wall().sped_up(speed))))
}

/// Starts the world on this thread's runtime, and runs `body` in it.
async fn inhabit<B: Backend, T, F>(
    setup: &Setup,
    clock: Clock,
    watched: &Watched,
    start: impl FnOnce(&Setup, &Clock) -> Result<Arc<B>, Failure>,
    body: impl FnOnce(World, Arc<B>) -> F,
) -> Report<T>
where
    F: Future<Output = Result<T, Failure>>,
{
    panics::watch_this_thread(Arc::clone(&watched.limits), clock.clone());
    let _listening = logs::listen(clock.clone(), setup.keep_history, Arc::clone(&watched.logs));
    let backend = match start(setup, &clock) {
        Ok(backend) => backend,
        Err(failure) => return Report::of(Err(failure)),
    };
    let world = World::with_limits(setup, clock, backend.clone(), Arc::clone(&watched.limits));
    watched.world.get_or_init(|| world.clone());
    watched.complete(supervise(setup, &world, |world| body(world, backend)).await)
}

/// Keeps this thread from the real network or the real cluster. Returns a maker of runtimes whose
/// threads are confined alike.
fn confine(setup: &Setup, Watched { id, limits, .. }: &Watched) -> impl Fn() -> Builder + use<> {
    let (id, limits, has_network) = (*id, Arc::clone(limits), setup.io == Io::Network);
    let on_connect: OnConnect = Arc::new(move |target| {
        limits.fail_now(FailureKind::Network, refused_connection(target));
    });
    let confine_this_thread = move || {
        id.claim_this_thread();
        match has_network {
            true => podsim_hermetic::hide_the_real_cluster(),
            false => podsim_hermetic::refuse_network(Arc::clone(&on_connect)),
        }
    };
    confine_this_thread();
    #[cfg(tokio_unstable)]
    let seed = setup.seed.to_le_bytes();
    move || {
        let mut builder = Builder::new_current_thread();
        #[cfg(tokio_unstable)]
        builder.rng_seed(tokio::runtime::RngSeed::from_bytes(&seed));
        builder.on_thread_start(confine_this_thread.clone());
        builder
    }
}

fn refused_connection(target: &str) -> String {
    format!(
        "{} tried to reach {target} over the real network, and was stopped\n\
         If that is a cluster: `Client::try_default()` reads your kubeconfig. Use the client that \
         podsim hands to the controller.\n\
         If it is a mock: one that the test's own process listens for on loopback can be reached. \
         Any other needs `Sim::allow_network`.",
        logs::running().map_or("the code under test".to_owned(), |owner| owner.to_string())
    )
}

async fn supervise<T, F>(setup: &Setup, world: &World, body: impl FnOnce(World) -> F) -> Report<T>
where
    F: Future<Output = Result<T, Failure>>,
{
    let whole = async {
        ending::begin_variant(world, setup).await?;
        let returned = body(world.clone()).await?;
        ending::end_variant(world, setup).await;
        world.await_slow_reconciles().await.map(|()| returned)
    };
    let mut body = pin!(AssertUnwindSafe(whole).catch_unwind());
    let body = poll_fn(|task| logs::acting(&CodeOwner::Test, || body.as_mut().poll(task)));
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
