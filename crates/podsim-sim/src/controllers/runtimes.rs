//! A runtime for each instance of a Rust controller, so that a crash ends every task of that instance.
//!
//! All of them are on the run's thread. The run's own runtime, the host, keeps the time. It stops
//! whenever a guest has something to do, and lets time pass only while none has.

use std::{
    cell::RefCell,
    future::{pending, poll_fn},
    ops::ControlFlow,
    pin::{Pin, pin},
    rc::Rc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use futures::future::BoxFuture;
use podsim_hermetic::GuestRuntime;
use tokio::{
    runtime::{Builder, Runtime},
    time::{Instant, Sleep, sleep_until},
};

use super::Running;
use crate::logs::{self, CodeOwner};

/// A killed guest is kept so that no destructor tidies up. Each holds file descriptors, so beyond
/// this many the oldest is dropped.
const MOST_KILLED: usize = 64;
/// How long the thread sleeps between two looks at a guest's blocking task.
const BLOCKING_NAP: Duration = Duration::from_micros(50);

thread_local! {
    static HOST: RefCell<Option<Host>> = const { RefCell::new(None) };
}

struct Host {
    new_builder: Box<dyn Fn() -> Builder>,
    has_network: bool,
    living: Vec<Rc<Guest>>,
    killed: Vec<Rc<Guest>>,
    waker: Option<Waker>,
}

struct Guest {
    runtime: GuestRuntime,
    owner: CodeOwner,
}

/// Runs `future` on a new guest. A thread that hosts none runs it on its own runtime.
pub(super) fn spawn(future: BoxFuture<'static, Result<(), String>>) -> Running {
    let (built, kill) =
        (with_host(|host| GuestRuntime::new((host.new_builder)())), Box::new(|| {}));
    let runtime = match built {
        Some(Ok(runtime)) => runtime,
        Some(Err(error)) => {
            let message = format!("podsim could not start a runtime for it: {error}");
            return Running { exit: Box::pin(async { Err(message) }), kill };
        }
        None => return Running { exit: future, kill },
    };
    let (task, kill) = (runtime.handle().spawn(future), Box::new(runtime.killer()));
    let owner = logs::running().unwrap_or(CodeOwner::Test);
    with_host(|host| host.living.push(Rc::new(Guest { runtime, owner })));
    let exit = async {
        match task.await {
            Ok(result) => result,
            // The task's panic has failed the run.
            Err(_) => pending().await,
        }
    };
    Running { exit: Box::pin(exit), kill }
}

/// Runs `body` on `runtime`, which has to call [`before_park`], and gives the guests their turns.
/// `new_builder` configures each guest.
pub(crate) fn host<T>(
    runtime: &Runtime,
    new_builder: impl Fn() -> Builder + 'static,
    has_network: bool,
    body: impl Future<Output = T>,
) -> T {
    let (new_builder, living, killed) = (Box::new(new_builder), Vec::new(), Vec::new());
    HOST.set(Some(Host { new_builder, has_network, living, killed, waker: None }));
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
            let guests = HOST.take().into_iter().flat_map(|host| [host.living, host.killed]);
            guests.flatten().for_each(|guest| shut_down(guest, now));
            return value;
        }
        take_turns(now);
    }
}

/// Keeps the host from letting time pass while a guest has something to do.
pub(crate) fn before_park() {
    with_host(|host| {
        let mut must_stay = false;
        for Guest { runtime, .. } in host.alive() {
            // A blocking task wakes whoever awaits it before its thread ends, so this comes first.
            if runtime.is_blocking() {
                std::thread::sleep(BLOCKING_NAP);
                must_stay = true;
            }
            if host.has_network {
                runtime.look_for_io(Instant::now());
            }
            must_stay |= runtime.is_due(Instant::now());
        }
        if must_stay {
            host.waker.iter().for_each(Waker::wake_by_ref);
        }
    });
}

fn take_turns(now: Instant) {
    for guest in with_host(|host| host.living.clone()).unwrap_or_default() {
        if !guest.runtime.is_killed() && guest.runtime.is_due(now) {
            logs::acting(&guest.owner, || guest.runtime.take_turn(now));
        }
    }
    let too_old = with_host(|Host { living, killed, .. }| {
        killed.extend(living.extract_if(.., |guest| guest.runtime.is_killed()));
        killed.drain(..killed.len().saturating_sub(MOST_KILLED)).collect::<Vec<_>>()
    });
    too_old.into_iter().flatten().for_each(|guest| shut_down(guest, now));
}

fn shut_down(guest: Rc<Guest>, now: Instant) {
    if let Some(Guest { runtime, .. }) = Rc::into_inner(guest) {
        runtime.shut_down(now);
    }
}

fn with_host<T>(act: impl FnOnce(&mut Host) -> T) -> Option<T> {
    HOST.with_borrow_mut(|host| host.as_mut().map(act))
}

impl Host {
    fn alive(&self) -> impl Iterator<Item = &Guest> {
        self.living.iter().map(|guest| &**guest).filter(|guest| !guest.runtime.is_killed())
    }

    /// Waits until a guest is due.
    fn poll_due(
        &mut self,
        timer: &mut Option<Pin<Box<Sleep>>>,
        task: &mut Context<'_>,
    ) -> Poll<()> {
        self.waker.get_or_insert_with(|| task.waker().clone());
        if self.alive().any(|guest| guest.runtime.is_due(Instant::now())) {
            return Poll::Ready(());
        }
        let Some(next) = self.alive().filter_map(|guest| guest.runtime.next_timer()).min() else {
            return Poll::Pending;
        };
        let timer = timer.get_or_insert_with(|| Box::pin(sleep_until(next)));
        if timer.deadline() != next {
            timer.as_mut().reset(next);
        }
        // `body` may have used up the task's budget, and the timer has to be set all the same.
        pin!(tokio::task::unconstrained(timer)).poll(task)
    }
}
