//! The thread that traces one program, and the caller's handle to it.

use std::{
    io::{self, PipeReader, Read},
    os::unix::net::UnixListener,
    sync::{
        Arc,
        mpsc::{self, Receiver, SyncSender},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use nix::sys::signal::{Signal, kill};

use crate::{
    Error, Launch, News, Pause, Remark, State,
    clock::Clock,
    cpu::{self, Processor},
    failed_to,
    scheduler::Scheduler,
    start::{self, Started},
};

/// A full pipe holds at least this much.
const MUCH_OUTPUT: usize = 2048;
/// While an answer from the real network is expected, both clocks move in steps of this size.
const REAL_STEP: Duration = Duration::from_millis(1);

/// A program that runs only during [`run`](Self::run). To drop this kills all of its processes.
pub struct Supervisor {
    news: Option<SyncSender<News>>,
    pauses: Receiver<Result<Pause, Error>>,
    thread: Option<JoinHandle<()>>,
    _processor: Option<Arc<Processor>>,
}

impl Supervisor {
    /// Prepares the program, which begins at the first run. The listener gets its connections to
    /// the server's addresses. The calling thread is pinned to one processor, with the program.
    ///
    /// # Errors
    /// If the system forbids tracing, or the executable is not found.
    pub fn start(launch: Launch) -> Result<(Self, UnixListener), Error> {
        // A program that is not pinned is slower, and runs all the same.
        let processor = cpu::pin_this_thread().ok();
        let (news, orders) = mpsc::sync_channel::<News>(1);
        let (answers, pauses) = mpsc::sync_channel(1);
        let (tell, started) = mpsc::sync_channel(1);
        let trace = move || match start::start(launch) {
            Ok((program, listener)) => {
                let _ = tell.send(Ok(listener));
                let mut session = Session { program, has_told_of_an_interruption: false };
                let _ = orders.iter().try_for_each(|news| answers.send(session.run(news)));
            }
            Err(error) => _ = tell.send(Err(error)),
        };
        let thread = thread::Builder::new().name("podsim-tracer".into()).spawn(trace);
        let thread = Some(thread.map_err(failed_to("start a thread"))?);
        let supervisor = Self { news: Some(news), pauses, thread, _processor: processor };
        Ok((supervisor, started.recv().map_err(|_| lost())??))
    }

    /// Runs the program until all of its threads wait, or its first process ends. No time passes meanwhile.
    ///
    /// # Errors
    /// If it cannot be executed, or spins. It must not be run further then.
    pub fn run(&mut self, news: News) -> Result<Pause, Error> {
        self.news.iter().try_for_each(|sender| sender.send(news)).map_err(|_| lost())?;
        self.pauses.recv().map_err(|_| lost())?
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.news = None;
        // If the thread has panicked, the kernel has killed the program.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn lost() -> Error {
    Error::System("reach the thread that traces the program", io::ErrorKind::BrokenPipe.into())
}

struct Session {
    program: Started,
    has_told_of_an_interruption: bool,
}

impl Session {
    fn run(&mut self, news: News) -> Result<Pause, Error> {
        let Started { scheduler, output, name } = &mut self.program;
        scheduler.machine.clock.catch_up(news.now);
        let is_connected = scheduler.machine.network.outside.iter().any(|it| it.is_connected());
        if news.has_io || news.terminate || is_connected {
            scheduler.note_a_change();
        }
        if news.terminate {
            scheduler.tracer.has_signals = kill(scheduler.tracer.root, Signal::SIGTERM).is_ok();
        }
        scheduler.run_until_idle()?;
        let output = drain(output);
        let state = match scheduler.tracer.exit {
            Some(status) if !scheduler.has_execed => return Err(start::failure(name, status)),
            Some(status) => State::Ended(status),
            None => State::Idle { until: next_run(scheduler, news.now, output.len()) },
        };
        let mut remarks = std::mem::take(&mut scheduler.machine.network.remarks);
        if scheduler.has_interrupted
            && !std::mem::replace(&mut self.has_told_of_an_interruption, true)
        {
            remarks.push(Remark::Interrupted);
        }
        Ok(Pause { state, output, remarks })
    }
}

fn next_run(scheduler: &mut Scheduler, now: Duration, output_bytes: usize) -> Option<Duration> {
    // A thread may have been waiting for room in the pipe.
    if output_bytes >= MUCH_OUTPUT {
        scheduler.note_a_change();
        return Some(now);
    }
    if !scheduler.is_busy() {
        scheduler.tracer.spin.saw_idleness();
    }
    if scheduler.machine.network.outside.as_mut().is_some_and(|it| it.expects_an_answer()) {
        thread::sleep(REAL_STEP);
        return Some(now + REAL_STEP);
    }
    Clock::for_the_caller(scheduler.next_deadline())
}

fn drain(pipe: &mut PipeReader) -> Vec<u8> {
    let mut output = Vec::new();
    // The read ends with the error that the pipe is empty, and keeps what it has got.
    let _ = pipe.read_to_end(&mut output);
    output
}
