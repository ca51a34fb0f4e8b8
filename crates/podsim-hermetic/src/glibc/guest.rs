//! A second tokio runtime on a sealed thread, which runs in turns and on the first one's time.
//!
//! A paused runtime jumps to its own next timer whenever it is idle, so two of them cannot keep
//! step. A guest is not paused: it reads the thread's clocks, which stand still during its turn.
//! When it has nothing left to do it calls `epoll_wait`, whose timeout gives away its next timer.

use std::{
    cell::{Cell, RefCell},
    ffi::c_int,
    future::poll_fn,
    io,
    sync::{
        Arc, Once,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    task::{Poll, Waker},
    time::Duration,
};

use tokio::{
    runtime::{Builder, Handle, Runtime},
    time::Instant,
};

use super::{clock, ports};

/// A turn ends after this many looks for I/O, so that a task that spins starves nobody. tokio
/// looks after every 61 polls.
const MOST_LOOKS: u32 = 8;

thread_local! {
    static TURN: RefCell<Option<Turn>> = const { RefCell::new(None) };
}

#[derive(Default)]
struct Turn {
    shared: Arc<Shared>,
    /// Ends the turn.
    waker: Option<Waker>,
    looks: u32,
    /// Whether the next `epoll_wait` is that of a runtime with nothing to do.
    is_parking: bool,
    epoll: Option<c_int>,
    /// The timeout with which the runtime would have slept. A negative one is for ever.
    idle_for_ms: Option<c_int>,
}

/// A runtime whose tasks run only during [`take_turn`](Self::take_turn).
pub struct GuestRuntime {
    runtime: Runtime,
    shared: Arc<Shared>,
    blocking_threads: BlockingThreads,
    next_timer: Cell<Option<Instant>>,
    epoll: Cell<Option<c_int>>,
}

#[derive(Default)]
struct Shared {
    is_killed: AtomicBool,
    is_in_turn: AtomicBool,
    ports: ports::Ports,
}

impl GuestRuntime {
    /// Builds a guest. Call it inside the runtime that this thread's clocks follow.
    ///
    /// # Errors
    /// If the process is out of file descriptors. Each guest takes four.
    pub fn new(mut builder: Builder) -> io::Result<Self> {
        allow_more_files();
        let blocking_threads = BlockingThreads::of(&mut builder);
        let runtime = builder
            .enable_all()
            .on_thread_park(|| with_turn(|turn| turn.is_parking = true))
            .on_thread_unpark(|| with_turn(Turn::end_if_over))
            .build()?;
        let (shared, next_timer, epoll) = Default::default();
        Ok(Self { runtime, shared, blocking_threads, next_timer, epoll })
    }

    /// The handle with which to spawn its first task.
    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    /// A function that frees the guest's ports, and makes [`is_killed`](Self::is_killed) true.
    pub fn killer(&self) -> impl FnOnce() + Send + use<> {
        let shared = Arc::clone(&self.shared);
        move || {
            shared.is_killed.store(true, SeqCst);
            if !shared.is_in_turn.load(SeqCst) {
                shared.ports.close();
            }
        }
    }

    /// Whether the guest must get no more turns.
    pub fn is_killed(&self) -> bool {
        self.shared.is_killed.load(SeqCst)
    }

    /// Whether a task has been woken, or a timer is due at `now`.
    pub fn is_due(&self, now: Instant) -> bool {
        self.next_timer.get().is_some_and(|timer| timer <= now)
            || self.runtime.metrics().global_queue_depth() > 0
    }

    /// When the guest wants its next turn, if nothing wakes it before.
    pub fn next_timer(&self) -> Option<Instant> {
        self.next_timer.get()
    }

    /// Whether a `spawn_blocking` task runs. Time must not pass until it has ended.
    pub fn is_blocking(&self) -> bool {
        self.blocking_threads.are_at_work()
    }

    /// Makes the guest due at `now` if one of its sockets has become ready.
    pub fn look_for_io(&self, now: Instant) {
        let Some(fd) = self.epoll.get() else { return };
        let mut entry = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        // SAFETY: `entry` is one writable entry.
        if unsafe { libc::poll(&raw mut entry, 1, 0) } > 0 {
            self.next_timer.set(Some(now));
        }
    }

    /// Runs the guest's tasks at `now`, until none can go on. Their calendar is `skew` nanoseconds ahead.
    /// Call it outside any runtime.
    pub fn take_turn(&self, now: Instant, skew: i64) {
        clock::SKEW.set(skew);
        clock::hold(Some(now));
        TURN.set(Some(Turn { shared: Arc::clone(&self.shared), ..Turn::default() }));
        ports::CURRENT.set(Some(self.shared.ports.clone()));
        self.shared.is_in_turn.store(true, SeqCst);
        let mut has_begun = false;
        self.runtime.block_on(poll_fn(|task| {
            with_turn(|turn| turn.waker = Some(task.waker().clone()));
            if std::mem::replace(&mut has_begun, true) { Poll::Ready(()) } else { Poll::Pending }
        }));
        self.shared.is_in_turn.store(false, SeqCst);
        ports::CURRENT.set(None);
        let Turn { epoll, idle_for_ms, .. } = TURN.take().unwrap_or_default();
        clock::hold(None);
        clock::SKEW.set(0);

        let wait = u64::try_from(idle_for_ms.unwrap_or(0)).ok().map(Duration::from_millis);
        self.next_timer.set(wait.map(|wait| now + wait));
        self.epoll.set(epoll.or(self.epoll.get()));
        if self.is_killed() {
            self.shared.ports.close();
        }
    }

    /// Drops the guest's tasks, whose destructors see the time `now`. Call it outside any runtime.
    pub fn shut_down(self, now: Instant) {
        clock::hold(Some(now));
        self.runtime.shutdown_background();
        clock::hold(None);
    }
}

/// Counts the threads on which a runtime runs its `spawn_blocking` tasks.
pub struct BlockingThreads(Arc<AtomicUsize>);

impl BlockingThreads {
    /// Counts those of the runtime that `builder` is going to build.
    pub fn of(builder: &mut Builder) -> Self {
        let count = Arc::new(AtomicUsize::new(0));
        let (spawning, stopping) = (Arc::clone(&count), Arc::clone(&count));
        // A thread then lives only as long as its task, and is named before it is spawned.
        builder.thread_keep_alive(Duration::ZERO).thread_name_fn(move || {
            spawning.fetch_add(1, SeqCst);
            "tokio-rt-worker".to_owned()
        });
        builder.on_thread_stop(move || _ = stopping.fetch_sub(1, SeqCst));
        Self(count)
    }

    /// Whether any such task runs.
    pub fn are_at_work(&self) -> bool {
        self.0.load(SeqCst) > 0
    }
}

impl Turn {
    fn end_if_over(&mut self) {
        let is_killed = self.shared.is_killed.load(SeqCst);
        if is_killed || self.idle_for_ms.is_some() || self.looks >= MOST_LOOKS {
            self.waker.iter().for_each(Waker::wake_by_ref);
        }
    }
}

fn with_turn(act: impl FnOnce(&mut Turn)) {
    TURN.with_borrow_mut(|turn| turn.as_mut().map(act));
}

/// # Safety
/// As epoll_wait(2).
#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_wait(
    epoll: c_int,
    events: *mut libc::epoll_event,
    most: c_int,
    timeout: c_int,
) -> c_int {
    // SAFETY: the caller's arguments. Without a signal mask the two functions are the same.
    let wait =
        |timeout| unsafe { libc::epoll_pwait(epoll, events, most, timeout, std::ptr::null()) };
    let in_a_turn = |turn: &mut Turn| {
        turn.looks += 1;
        if !std::mem::take(&mut turn.is_parking) {
            turn.end_if_over();
            return wait(timeout);
        }
        let ready = wait(0);
        turn.epoll = Some(epoll);
        turn.idle_for_ms = (ready == 0 && timeout != 0).then_some(timeout);
        ready
    };
    let ready = TURN.try_with(|turn| turn.borrow_mut().as_mut().map(in_a_turn));
    ready.ok().flatten().unwrap_or_else(|| wait(timeout))
}

/// What is left of a killed guest may keep its descriptors, and the usual limit of 1,024 is too low for many cores.
fn allow_more_files() {
    static RAISED: Once = Once::new();
    RAISED.call_once(|| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` is writable.
        unsafe {
            if libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) == 0 {
                limit.rlim_cur = limit.rlim_cur.max(limit.rlim_max.min(1 << 16));
                libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit);
            }
        }
    });
}
