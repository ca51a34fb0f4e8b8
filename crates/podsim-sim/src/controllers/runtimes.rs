//! A runtime for each instance of a Rust controller, so that a crash ends every task of that instance.
//!
//! All of them are on the run's thread. The run's own runtime, the host, keeps the time. It stops
//! whenever a guest has something to do, and lets time pass only while none has, and no
//! real peer owes the run an answer.

use std::{
    cell::RefCell,
    collections::VecDeque,
    future::{pending, poll_fn},
    ops::ControlFlow,
    pin::{Pin, pin},
    rc::Rc,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use podsim_hermetic::{AwaitedPeers, BlockingThreads, GuestRuntime};
use tokio::{
    runtime::{Builder, Handle, Runtime},
    time::{Instant, Sleep, sleep_until},
};

use super::{Pod, Running, pause::Pause};
use crate::{
    logs::{self, CodeOwner},
    panics,
};

/// What is left of a killed guest holds file descriptors, so beyond this many the oldest is dropped.
const MOST_KILLED: usize = 64;
/// How long the thread sleeps between two looks at a blocking task.
const BLOCKING_NAP: Duration = Duration::from_micros(50);

thread_local! {
    static HOST: RefCell<Option<Host>> = const { RefCell::new(None) };
}

type MainFuture = BoxFuture<'static, Result<(), String>>;

struct Host {
    new_builder: Box<dyn Fn() -> Builder>,
    guests: Vec<Rc<Guest>>,
    waker: Option<Waker>,
}

struct Guest {
    runtime: GuestRuntime,
    owner: CodeOwner,
    main: Arc<Mutex<MainFuture>>,
    pause: Arc<Pause>,
    /// How many nanoseconds its calendar is ahead.
    skew: i64,
}

impl Guest {
    fn is_due(&self, now: Instant) -> bool {
        self.runtime.is_due(now) && self.pause.end(now).is_none()
    }
}

/// The controller's own future after its crash. It is kept so that its destructors do not tidy up.
/// The tasks that it spawned are dropped, because they may hold a lock on one of the test's fakes.
struct Killed(Handle, Arc<Mutex<MainFuture>>);

/// Runs `future` on a new guest. A thread that hosts none runs it on its own runtime.
pub(super) fn spawn(future: MainFuture, pod: &Pod) -> Running {
    let (built, kill) =
        (with_host(|host| GuestRuntime::new((host.new_builder)())), Box::new(|| {}));
    let runtime = match built {
        Some(Ok(runtime)) => runtime,
        Some(Err(error)) => {
            let message = format!("podsim could not start a runtime for it: {error}");
            return Running { exit: Box::pin(async { Err(message) }), kill };
        }
        None => return Running { exit: Box::pin(Arc::clone(&pod.pause).around(future)), kill },
    };
    let main = Arc::new(Mutex::new(future));
    let polled = Arc::clone(&main);
    let task = runtime.handle().spawn(poll_fn(move |task| polled.lock().as_mut().poll(task)));
    let (kill, owner) = (Box::new(runtime.killer()), logs::running().unwrap_or(CodeOwner::Test));
    let (pause, skew) = (Arc::clone(&pod.pause), pod.skew.as_nanos() as i64);
    with_host(|host| host.guests.push(Rc::new(Guest { runtime, owner, main, pause, skew })));
    let exit = async {
        match task.await {
            Ok(result) => result,
            // The task's panic has failed the run.
            Err(_) => pending().await,
        }
    };
    Running { exit: Box::pin(exit), kill }
}

/// Keeps the runtime that `builder` builds from letting time pass while a guest has something to
/// do, or a peer is awaited.
pub(crate) fn prepare_host(builder: &mut Builder) {
    let blocking_threads = BlockingThreads::of(builder);
    builder.on_thread_park(move || _ = with_host(|host| host.before_park(&blocking_threads)));
}

/// Runs `body` on `runtime`, which is [prepared](prepare_host), and gives the guests their turns.
/// `new_builder` configures each guest.
pub(crate) fn host<T>(
    runtime: &Runtime,
    new_builder: impl Fn() -> Builder + 'static,
    body: impl Future<Output = T>,
) -> T {
    HOST.set(Some(Host { new_builder: Box::new(new_builder), guests: Vec::new(), waker: None }));
    let mut killed = VecDeque::new();
    let (mut body, mut timer) = (pin!(body), None);
    loop {
        let mut has_yielded = false;
        let (now, step) = runtime.block_on(poll_fn(|task| {
            // To leave before `body` is polled loses no wake-up that tokio has put off.
            if has_yielded {
                return Poll::Ready((Instant::now(), ControlFlow::Continue(())));
            }
            if let Poll::Ready(value) = body.as_mut().poll(task) {
                return Poll::Ready((Instant::now(), ControlFlow::Break(value)));
            }
            // The host's own tasks go first.
            has_yielded =
                with_host(|host| host.poll_due(&mut timer, task)) == Some(Poll::Ready(()));
            if has_yielded {
                task.waker().wake_by_ref();
            }
            Poll::Pending
        }));
        if let ControlFlow::Break(value) = step {
            let guests = HOST.take().into_iter().flat_map(|host| host.guests);
            killed.extend(guests.filter_map(|guest| shut_down(guest, now)));
            killed.into_iter().for_each(Killed::dispose);
            return value;
        }
        take_turns(now, &mut killed);
    }
}

fn take_turns(now: Instant, killed: &mut VecDeque<Killed>) {
    for guest in with_host(|host| host.guests.clone()).unwrap_or_default() {
        if !guest.runtime.is_killed() && guest.is_due(now) {
            logs::acting(&guest.owner, || guest.runtime.take_turn(now, guest.skew));
        }
    }
    let is_killed = |guest: &mut Rc<Guest>| guest.runtime.is_killed();
    let guests = with_host(|host| host.guests.extract_if(.., is_killed).collect::<Vec<_>>());
    killed.extend(guests.into_iter().flatten().filter_map(|guest| shut_down(guest, now)));
    killed.drain(..killed.len().saturating_sub(MOST_KILLED)).for_each(Killed::dispose);
}

fn shut_down(guest: Rc<Guest>, now: Instant) -> Option<Killed> {
    let Guest { runtime, owner, main, .. } = Rc::into_inner(guest)?;
    let killed = Killed(runtime.handle().clone(), main);
    logs::acting(&owner, || panics::ignore(|| runtime.shut_down(now)));
    Some(killed)
}

impl Killed {
    fn dispose(self) {
        // A destructor may spawn a task, which the runtime that has shut down then never runs.
        let _context = self.0.enter();
        panics::ignore(|| drop(self.1));
    }
}

fn with_host<T>(act: impl FnOnce(&mut Host) -> T) -> Option<T> {
    HOST.with_borrow_mut(|host| host.as_mut().map(act))
}

impl Host {
    fn before_park(&self, own_blocking_threads: &BlockingThreads) {
        // An answer that comes after this look is seen by the looks for I/O, or in the next round.
        let awaited = AwaitedPeers::of_this_thread();
        if self.guests.is_empty() && awaited.is_none() {
            return;
        }
        // Nothing that a guest does could end a real sleep of the host. A blocking task wakes
        // whoever awaits it before its thread ends, so this look comes first.
        let is_blocking = own_blocking_threads.are_at_work()
            || self.guests.iter().any(|guest| guest.runtime.is_blocking());
        if is_blocking {
            std::thread::sleep(BLOCKING_NAP);
        }
        self.guests.iter().for_each(|guest| guest.runtime.look_for_io(Instant::now()));
        let has_work = is_blocking || self.is_due();
        if !has_work && let Some(awaited) = &awaited {
            awaited.nap();
        }
        if has_work || awaited.is_some() {
            self.waker.iter().for_each(Waker::wake_by_ref);
        }
    }

    fn is_due(&self) -> bool {
        let now = Instant::now();
        self.guests.iter().any(|guest| guest.runtime.is_killed() || guest.is_due(now))
    }

    /// Waits until a guest is due.
    fn poll_due(
        &mut self,
        timer: &mut Option<Pin<Box<Sleep>>>,
        task: &mut Context<'_>,
    ) -> Poll<()> {
        self.waker.get_or_insert_with(|| task.waker().clone());
        if self.is_due() {
            return Poll::Ready(());
        }
        let next =
            |guest: &Rc<Guest>| guest.pause.end(Instant::now()).or(guest.runtime.next_timer());
        let Some(next) = self.guests.iter().filter_map(next).min() else { return Poll::Pending };
        let timer = timer.get_or_insert_with(|| Box::pin(sleep_until(next)));
        if timer.deadline() != next {
            timer.as_mut().reset(next);
        }
        // `body` may have used up the task's budget, and the timer has to be set all the same.
        pin!(tokio::task::unconstrained(timer)).poll(task)
    }
}
