//! The program's threads under ptrace: resumes one at a time, and notes those that come and go.

use std::{
    collections::BTreeSet, os::unix::process::ExitStatusExt, process::ExitStatus, rc::Rc,
    sync::Arc, time::Duration,
};

use nix::{
    errno::Errno,
    sys::{
        ptrace,
        signal::{SigEvent, SigSet, SigevNotify, Signal, kill},
        timer::{Expiration, Timer, TimerSetTimeFlags},
    },
    time::ClockId,
    unistd::{Pid, gettid},
};

use crate::{Error, failed_to, kernel, memory::Memory, procfs, scheduler::Hold, spin::SpinWatch};

/// How often a running thread is looked at. It may wait in a call that is not reported, or spin.
const LOOK: Duration = Duration::from_millis(5);
/// Processes ignore this signal unless they ask for it, so a test's own code does not miss it.
const LOOK_SIGNAL: Signal = Signal::SIGURG;

// What the kernel leaves as the result of a call that it is going to start again.
const RESTART_IF_ASKED: i64 = -512;
pub const RESTART_ALWAYS: i64 = -513;
const RESTART_UNLESS_HANDLED: i64 = -514;
const RESTART_ANOTHER_WAY: i64 = -516;

/// If `result` is that of an interrupted call, the result with which that same call starts again.
pub fn restart_code(result: i64) -> Option<i64> {
    const INTERRUPTED: i64 = -(libc::EINTR as i64);
    match result {
        RESTART_IF_ASKED | RESTART_ALWAYS | RESTART_UNLESS_HANDLED => Some(result),
        INTERRUPTED | RESTART_ANOTHER_WAY => Some(RESTART_UNLESS_HANDLED),
        _ => None,
    }
}

pub struct Thread {
    pub id: Pid,
    pub process: Pid,
    pub memory: Rc<Memory>,
    pub life: Life,
    /// How many calls in a row have neither waited nor brought anything.
    pub fruitless_calls: u32,
    /// How many calls it has made since it last waited, or went on to another file.
    pub restless_calls: u32,
}

pub enum Life {
    Ready,
    Held(Box<Hold>),
    /// It shares its memory with this child, until that execs or ends.
    Vforked(Pid),
    Ended,
}

/// Why a thread has stopped.
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    /// It is about to make a call that the filter reports.
    Call,
    /// It enters or leaves any call.
    CallEdge,
    Signal(i32),
    Interrupt {
        has_used_its_slice: bool,
    },
    Spawn {
        is_vfork: bool,
    },
    Exec,
}

/// Why the handling of a stop was cut short.
pub enum Cut {
    /// The thread is ending or has ended.
    Ended,
    /// The thread's call is to fail so.
    Refused(Errno),
    Failed(Error),
}

impl From<Errno> for Cut {
    fn from(errno: Errno) -> Self {
        if errno == Errno::ESRCH { Self::Ended } else { Self::Refused(errno) }
    }
}

impl From<Error> for Cut {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

enum Report {
    Stopped(Pid, Stop),
    Ended,
    TimeToLook,
    Nothing,
}

/// Kills the program when it is dropped.
pub struct Tracer {
    /// In the order of their starts. A process's first thread comes before its others.
    pub threads: Vec<Thread>,
    pub root: Pid,
    pub exit: Option<ExitStatus>,
    /// Whether a signal may wait for a thread that is held, and so cannot notice it.
    pub has_signals: bool,
    pub spin: SpinWatch,
    /// New threads that have come to their first stop.
    newborn: BTreeSet<Pid>,
    on_work: Arc<dyn Fn() + Send + Sync>,
    _looks: Timer,
}

impl Tracer {
    /// Takes over `root`, a child of this thread that has not yet begun.
    pub fn seize(
        root: Pid,
        spin: SpinWatch,
        on_work: Arc<dyn Fn() + Send + Sync>,
    ) -> Result<Self, Error> {
        use ptrace::Options;
        let options = Options::PTRACE_O_EXITKILL
            | Options::PTRACE_O_TRACESECCOMP
            | Options::PTRACE_O_TRACESYSGOOD
            | Options::PTRACE_O_TRACEEXEC
            | Options::PTRACE_O_TRACECLONE
            | Options::PTRACE_O_TRACEFORK
            | Options::PTRACE_O_TRACEVFORK;
        let seized = ptrace::seize(root, options).and_then(|()| ptrace::interrupt(root));
        seized.map_err(|cause| Error::Forbidden(cause.into()))?;
        let mut tracer = Self {
            threads: Vec::new(),
            root,
            exit: None,
            has_signals: false,
            spin,
            newborn: BTreeSet::new(),
            on_work,
            _looks: start_looks().map_err(failed_to("start a timer"))?,
        };
        tracer.adopt(root, None)?;
        Ok(tracer)
    }

    /// Adds a thread that `parent` has started, as soon as it has stopped.
    pub fn adopt(&mut self, id: Pid, parent: Option<usize>) -> Result<(), Error> {
        while !self.newborn.remove(&id) {
            if procfs::process_of(id).is_none() || matches!(self.collect(0), Report::Nothing) {
                return Ok(());
            }
        }
        let (process, parent) = (procfs::process_of(id), parent.map(|it| &self.threads[it]));
        let memory = match parent {
            Some(parent) if process == Some(parent.process) => Rc::clone(&parent.memory),
            _ => Memory::of(id, parent.map_or(0, |it| it.memory.mapping))
                .map_err(Error::Forbidden)?
                .into(),
        };
        let process = process.unwrap_or(id);
        self.threads.push(Thread {
            id,
            process,
            memory,
            life: Life::Ready,
            fruitless_calls: 0,
            restless_calls: 0,
        });
        Ok(())
    }

    /// Lets one thread run until its next stop.
    pub fn resume(&mut self, index: usize, stops_at_calls: bool, signal: i32) -> Result<Stop, Cut> {
        let Thread { id, process, .. } = self.threads[index];
        kernel::resume(id, stops_at_calls, signal)?;
        let (mut used_at_first, mut has_used_its_slice) = (None, false);
        loop {
            match self.collect(0) {
                // Whichever thread execs takes the place of the first, whose end is not reported.
                Report::Stopped(stopped, Stop::Exec) if stopped == process => {
                    let of_the_process = self.threads.iter_mut().filter(|it| it.process == process);
                    of_the_process.for_each(|thread| thread.life = Life::Ended);
                    (self.threads[index].id, self.threads[index].life) = (process, Life::Ready);
                    self.release_parent_of(process);
                    return Ok(Stop::Exec);
                }
                Report::Stopped(stopped, Stop::Interrupt { .. }) if stopped == id => {
                    return Ok(Stop::Interrupt { has_used_its_slice });
                }
                Report::Stopped(stopped, stop) if stopped == id => return Ok(stop),
                Report::Stopped(..) | Report::Ended => {}
                Report::Nothing => self.threads[index].life = Life::Ended,
                Report::TimeToLook => match procfs::activity(id) {
                    // A first thread's end is reported only after that of the others.
                    Some(('Z', _)) if id == process => self.threads[index].life = Life::Ended,
                    Some((state, used)) => {
                        (self.on_work)();
                        let in_this_run = used.saturating_sub(*used_at_first.get_or_insert(used));
                        has_used_its_slice |= self.spin.saw_work(id, used, in_this_run)?;
                        if state == 'S' || has_used_its_slice {
                            // It fails only if the thread has ended, which is reported next.
                            let _ = ptrace::interrupt(id);
                        }
                    }
                    None => {}
                },
            }
            if matches!(self.threads[index].life, Life::Ended) {
                return Err(Cut::Ended);
            }
        }
    }

    /// A killed thread leaves its stop by itself. This waits for the end of each, so that its
    /// files are closed before any other thread runs.
    pub fn await_the_killed(&mut self) {
        let is_ending = |thread: &Thread| {
            !matches!(thread.life, Life::Ended) && ptrace::getevent(thread.id).is_err()
        };
        while let Some(index) = self.threads.iter().position(is_ending) {
            if matches!(self.collect(0), Report::Nothing) {
                self.threads[index].life = Life::Ended;
            }
        }
        while !matches!(self.collect(libc::WNOHANG), Report::Nothing) {}
    }

    fn collect(&mut self, flags: i32) -> Report {
        let (id, status) = match kernel::wait(flags) {
            Ok(Some(report)) => report,
            Err(Errno::EINTR) => return Report::TimeToLook,
            Ok(None) | Err(_) => return Report::Nothing,
        };
        let is_it = |thread: &&mut Thread| thread.id == id && !matches!(thread.life, Life::Ended);
        let thread = self.threads.iter_mut().find(is_it);
        if libc::WIFSTOPPED(status) {
            let stop = stop_of(status);
            if thread.is_none() && stop != Stop::Exec {
                self.newborn.insert(id);
            }
            return Report::Stopped(id, stop);
        }
        thread.into_iter().for_each(|thread| thread.life = Life::Ended);
        self.newborn.remove(&id);
        if id == self.root {
            self.exit = Some(ExitStatus::from_raw(status));
        }
        self.release_parent_of(id);
        // Its parent gets SIGCHLD.
        self.has_signals = true;
        Report::Ended
    }

    fn release_parent_of(&mut self, child: Pid) {
        let is_parent = |it: &&mut Thread| matches!(it.life, Life::Vforked(id) if id == child);
        self.threads.iter_mut().filter(is_parent).for_each(|parent| parent.life = Life::Ready);
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        let alive = self.threads.iter().filter(|thread| !matches!(thread.life, Life::Ended));
        let root = self.exit.is_none().then_some(self.root);
        for process in alive.map(|it| it.process).chain(self.newborn.clone()).chain(root) {
            // It fails only for what has ended already.
            let _ = kill(process, Signal::SIGKILL);
        }
        loop {
            match self.collect(0) {
                Report::Stopped(newborn, _) => _ = kill(newborn, Signal::SIGKILL),
                Report::Ended | Report::TimeToLook => {}
                Report::Nothing => return,
            }
        }
    }
}

fn stop_of(status: i32) -> Stop {
    match (status >> 16, libc::WSTOPSIG(status)) {
        (0, signal) if signal == libc::SIGTRAP | 0x80 => Stop::CallEdge,
        (0, signal) => Stop::Signal(signal),
        (libc::PTRACE_EVENT_SECCOMP, _) => Stop::Call,
        (libc::PTRACE_EVENT_EXEC, _) => Stop::Exec,
        (libc::PTRACE_EVENT_VFORK, _) => Stop::Spawn { is_vfork: true },
        (libc::PTRACE_EVENT_CLONE | libc::PTRACE_EVENT_FORK, _) => Stop::Spawn { is_vfork: false },
        _ => Stop::Interrupt { has_used_its_slice: false },
    }
}

/// Interrupts this thread's waits at every [`LOOK`].
fn start_looks() -> nix::Result<Timer> {
    kernel::only_interrupt_on(LOOK_SIGNAL)?;
    SigSet::from(LOOK_SIGNAL).thread_unblock()?;
    let (signal, thread_id) = (LOOK_SIGNAL, gettid().as_raw());
    let event = SigEvent::new(SigevNotify::SigevThreadId { signal, thread_id, si_value: 0 });
    let mut timer = Timer::new(ClockId::CLOCK_MONOTONIC, event)?;
    timer.set(Expiration::Interval(LOOK.into()), TimerSetTimeFlags::empty())?;
    Ok(timer)
}
