//! Gives the program's threads their turns, until all of them wait.

use nix::{sys::ptrace, unistd::Pid};

use crate::{
    Error,
    arch::Registers,
    calls::{Call, Next, Waiting},
    clock::{Clock, NEVER, Nanos},
    epoll::Epolls,
    files::Files,
    named_pipes::{self, Opening},
    network::Network,
    procfs, spin,
    timers::Timers,
    tracer::{Cut, Life, Stop, Tracer},
};

/// To try a call again takes stops, so that is done when all else waits, and once in this many rounds.
const ROUNDS_PER_RETRY: u32 = 64;
/// A thread that polls this often in vain is waiting for time to pass, or for the caller.
const MOST_FRUITLESS_CALLS: u32 = 200;
/// A thread that keeps itself busy may be waiting for another, as Node does for its compiler. It
/// gives up its turn after this many calls, and lets time pass after the second number.
const CALLS_PER_TURN: u32 = 200;
const MOST_RESTLESS_CALLS: u32 = 5000;

/// What stands in for the machine.
pub struct Machine {
    pub clock: Clock,
    pub random: fastrand::Rng,
    pub timers: Timers,
    pub network: Network,
    pub files: Files,
    pub epolls: Epolls,
    pub host_name: String,
}

/// A thread that waits.
#[derive(Clone, Copy)]
pub struct Hold {
    waiting: Waiting,
    deadline: Nanos,
    registers: Registers,
    /// The count of changes when it was last seen that the wait goes on.
    checked_at: u64,
}

pub struct Scheduler {
    pub tracer: Tracer,
    pub machine: Machine,
    /// Counts the turns, and all else that may end a wait.
    changes: u64,
    pub has_execed: bool,
    pub has_interrupted: bool,
}

impl Scheduler {
    pub fn new(tracer: Tracer, machine: Machine) -> Self {
        Self { tracer, machine, changes: 1, has_execed: false, has_interrupted: false }
    }

    /// Has every wait checked again.
    pub fn note_a_change(&mut self) {
        self.changes += 1;
    }

    /// Runs the threads until none can go on at this time, or the first process has ended.
    pub fn run_until_idle(&mut self) -> Result<(), Error> {
        for round in 1.. {
            let before = self.changes;
            if self.machine.timers.fire(self.machine.clock.now()) {
                self.tracer.has_signals = true;
                self.note_a_change();
            }
            if std::mem::take(&mut self.tracer.has_signals) {
                self.for_each_thread(Self::wake_if_signalled)?;
            }
            self.for_each_thread(Self::run_if_able)?;
            if self.changes == before || round % ROUNDS_PER_RETRY == 0 {
                self.for_each_thread(Self::retry)?;
            }
            if self.changes == before {
                self.join_a_named_pipe()?;
            }
            self.forget_the_ended();
            if self.changes == before || self.tracer.exit.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// When the first thread or timer is due.
    pub fn next_deadline(&self) -> Nanos {
        let timer = self.machine.clock.deadline(self.machine.timers.next_due());
        self.holds().map(|hold| hold.deadline).fold(timer, Nanos::min)
    }

    /// Whether a thread has only been made to pause.
    pub fn is_busy(&self) -> bool {
        self.holds().any(|hold| matches!(hold.waiting, Waiting::Breather))
    }

    fn holds(&self) -> impl Iterator<Item = &Hold> {
        self.tracer.threads.iter().filter_map(|thread| match &thread.life {
            Life::Held(hold) => Some(&**hold),
            _ => None,
        })
    }

    fn for_each_thread(
        &mut self,
        act: fn(&mut Self, usize) -> Result<(), Cut>,
    ) -> Result<(), Error> {
        let mut index = 0;
        while index < self.tracer.threads.len() && self.tracer.exit.is_none() {
            match act(self, index) {
                Ok(()) => {}
                Err(Cut::Ended) => {
                    self.tracer.await_the_killed();
                    self.note_a_change();
                }
                Err(Cut::Refused(cause)) => return Err(crate::failed_to("steer a thread")(cause)),
                Err(Cut::Failed(error)) => return Err(error),
            }
            index += 1;
        }
        Ok(())
    }

    fn join_a_named_pipe(&mut self) -> Result<(), Error> {
        let openings = self.tracer.threads.iter().filter_map(|thread| match &thread.life {
            Life::Held(hold) if matches!(hold.waiting, Waiting::Retry { .. }) => {
                Opening::of(thread, &hold.registers)
            }
            _ => None,
        });
        let Some(both_ends) = named_pipes::join(&Vec::from_iter(openings)) else { return Ok(()) };
        self.note_a_change();
        self.for_each_thread(Self::retry)?;
        drop(both_ends);
        self.note_a_change();
        Ok(())
    }

    fn forget_the_ended(&mut self) {
        let threads = &mut self.tracer.threads;
        if threads.extract_if(.., |thread| matches!(thread.life, Life::Ended)).count() > 0 {
            self.machine
                .timers
                .forget_all_but(|it| threads.iter().any(|thread| thread.process == it));
        }
    }

    fn wake_if_signalled(&mut self, index: usize) -> Result<(), Cut> {
        let thread = &self.tracer.threads[index];
        let Life::Held(hold) = &thread.life else { return Ok(()) };
        let signals = procfs::signals(thread.id);
        if signals.pending & !signals.ignored == 0 {
            return Ok(());
        }
        let left = self.machine.clock.left_until(hold.deadline);
        let result = hold.waiting.interrupt(&thread.memory, &hold.registers, left);
        self.wake(index, result)
    }

    fn run_if_able(&mut self, index: usize) -> Result<(), Cut> {
        let thread = &mut self.tracer.threads[index];
        let hold = match &mut thread.life {
            Life::Ready => return self.wake(index, None),
            Life::Held(hold) => hold,
            Life::Vforked(_) | Life::Ended => return Ok(()),
        };
        if let Waiting::Futex { address, expected } = hold.waiting
            && std::mem::replace(&mut hold.checked_at, self.changes) != self.changes
            && thread.memory.read_u32(address) != Ok(expected)
        {
            return self.wake(index, Some(0));
        }
        if hold.deadline > self.machine.clock.now() {
            return Ok(());
        }
        let result = hold.waiting.time_out(&thread.memory, &hold.registers);
        self.wake(index, result)
    }

    /// Gives a thread a turn, with this result of the call that it is held in.
    fn wake(&mut self, index: usize, result: Option<i64>) -> Result<(), Cut> {
        let thread = &mut self.tracer.threads[index];
        if let (Life::Held(hold), Some(result)) =
            (std::mem::replace(&mut thread.life, Life::Ready), result)
        {
            hold.registers.answer(thread.id, result)?;
        }
        self.take_turn(index, 0)
    }

    /// Has a thread make again the call that would have waited. Only if that returns is it a turn.
    fn retry(&mut self, index: usize) -> Result<(), Cut> {
        let (id, hold) = match &self.tracer.threads[index].life {
            Life::Held(hold) if hold.checked_at != self.changes => {
                (self.tracer.threads[index].id, **hold)
            }
            _ => return Ok(()),
        };
        if !matches!(hold.waiting, Waiting::Retry { .. } | Waiting::Epoll) {
            return Ok(());
        }
        self.tracer.threads[index].life = Life::Ready;
        let is_reported = loop {
            // Only a thread that has left its call has to come to it again.
            let Waiting::Retry { is_reported, .. } = hold.waiting else { break true };
            match self.tracer.resume(index, !is_reported, 0)? {
                Stop::Signal(signal) if procfs::signals(id).ignored >> (signal - 1) & 1 == 0 => {
                    return self.take_turn(index, signal);
                }
                Stop::Call => break true,
                Stop::CallEdge => break false,
                _ => {}
            }
        };
        let goes_on = self.make_call(index, is_reported, Some(hold.deadline))?;
        if let Life::Held(hold) = &mut self.tracer.threads[index].life {
            hold.checked_at = self.changes;
            return Ok(());
        }
        self.note_a_change();
        if goes_on { self.take_turn(index, 0) } else { Ok(()) }
    }

    /// Runs a thread until it would wait. It first gets `signal`, unless that is 0.
    fn take_turn(&mut self, index: usize, mut signal: i32) -> Result<(), Cut> {
        self.note_a_change();
        loop {
            let goes_on = match self.tracer.resume(index, false, std::mem::take(&mut signal))? {
                Stop::Call => self.make_call(index, true, None)?,
                Stop::CallEdge => true,
                Stop::Signal(received) => {
                    signal = received;
                    true
                }
                Stop::Interrupt { has_used_its_slice } => {
                    self.after_interrupt(index, has_used_its_slice)?
                }
                Stop::Spawn { is_vfork } => {
                    let child =
                        Pid::from_raw(ptrace::getevent(self.tracer.threads[index].id)? as i32);
                    if is_vfork {
                        self.tracer.threads[index].life = Life::Vforked(child);
                    }
                    self.tracer.adopt(child, Some(index))?;
                    !is_vfork
                }
                Stop::Exec => {
                    self.has_execed = true;
                    self.machine.prepare_program(&mut self.tracer, index)?;
                    true
                }
            };
            if !goes_on {
                return Ok(());
            }
        }
    }

    /// Handles the call at which a thread has stopped, and says whether its turn goes on.
    fn make_call(
        &mut self,
        index: usize,
        is_reported: bool,
        deadline: Option<Nanos>,
    ) -> Result<bool, Cut> {
        let mut call = Call::of(&mut self.tracer, index)?;
        call.earlier_deadline = deadline;
        let next = match is_reported {
            true => self.machine.handle(&mut call),
            false => self.machine.retry_unreported(&mut call),
        };
        let next = match next {
            Err(Cut::Refused(errno)) => Next::Answer(-(errno as i64)),
            other => other?,
        };
        if let Next::Answer(result) = next {
            call.answer(result)?;
        }
        let registers = call.registers;
        let thread = &mut self.tracer.threads[index];
        thread.restless_calls += 1;
        let (waiting, deadline) = match next {
            Next::Hold(waiting, deadline) => (waiting, deadline),
            _ if thread.fruitless_calls >= MOST_FRUITLESS_CALLS
                || thread.restless_calls >= MOST_RESTLESS_CALLS =>
            {
                (Waiting::Breather, self.machine.clock.after(1))
            }
            Next::Yield => return Ok(false),
            _ => return Ok(!thread.restless_calls.is_multiple_of(CALLS_PER_TURN)),
        };
        self.hold(index, waiting, deadline, registers);
        Ok(false)
    }

    /// Says whether the turn of a thread that was interrupted goes on.
    fn after_interrupt(&mut self, index: usize, has_used_its_slice: bool) -> Result<bool, Cut> {
        let call = Call::of(&mut self.tracer, index)?;
        let (registers, Machine { network, clock, .. }) = (call.registers, &self.machine);
        let (waiting, deadline) = if registers.restart_if_waiting(call.thread, &call.memory)? {
            let sends = [libc::SYS_write, libc::SYS_writev, libc::SYS_sendto, libc::SYS_sendmsg];
            let deadline = match sends.contains(&call.number()) {
                true => network.deadline(&call, libc::SO_SNDTIMEO, clock),
                false => NEVER,
            };
            (Waiting::on_a_file(false), deadline)
        } else if has_used_its_slice {
            self.has_interrupted = true;
            (Waiting::Breather, clock.after(spin::LATER_SLICE.as_nanos() as Nanos))
        } else {
            return Ok(true);
        };
        self.hold(index, waiting, deadline, registers);
        Ok(false)
    }

    fn hold(&mut self, index: usize, waiting: Waiting, deadline: Nanos, registers: Registers) {
        let checked_at = if waiting.may_be_over(&registers) { 0 } else { self.changes };
        let thread = &mut self.tracer.threads[index];
        if !matches!(thread.life, Life::Ended) {
            thread.life = Life::Held(Box::new(Hold { waiting, deadline, registers, checked_at }));
            (thread.fruitless_calls, thread.restless_calls) = (0, 0);
        }
    }
}
