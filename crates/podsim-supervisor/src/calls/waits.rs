//! The calls that wait.

use std::os::unix::fs::{FileTypeExt, MetadataExt};

use nix::errno::Errno;

use super::{Call, Kind, Next, simple::MOST_DEVICE_BYTES};
use crate::{
    arch::Registers,
    clock::{Clock, MILLISECOND, NEVER, Nanos},
    memory::{Memory, Unit},
    procfs,
    scheduler::Machine,
    tracer::Cut,
};

/// The bits of a futex operation that are not flags.
pub const FUTEX_COMMAND: u64 = 127;
const RANDOM_DEVICES: [u64; 2] = [libc::makedev(1, 8), libc::makedev(1, 9)];
const ZERO_DEVICE: u64 = libc::makedev(1, 5);

/// A call that waits for files, signals or children.
#[derive(Clone, Copy)]
pub struct Wait {
    timeout: Timeout,
    expiry: Expiry,
    /// The argument that may unblock signals for the time of the call.
    mask: Option<usize>,
    is_epoll: bool,
}

/// Which argument is the timeout, and of what type. Some calls update it to the time that is left.
#[derive(Clone, Copy)]
pub enum Timeout {
    None,
    Millis(usize),
    Nanos(usize),
    UpdatedNanos(usize),
    #[cfg_attr(target_arch = "aarch64", expect(dead_code))]
    UpdatedMicros(usize),
}

/// What a call does when its time is over.
#[derive(Clone, Copy, PartialEq)]
pub enum Expiry {
    Zero,
    EmptySets,
    TryAgain,
}

/// What a thread is held for, until its deadline.
#[derive(Clone, Copy)]
pub enum Waiting {
    /// It is held before the call, like a thread that lost the processor there. So it may go on as
    /// soon as the word has changed, and wakes need no handling.
    Futex { address: u64, expected: u32 },
    /// `rest` is where the call notes the time that was left, or 0.
    Sleep { rest: u64 },
    /// It is held before the call, since its epoll file has no events.
    Epoll,
    /// It has left a call that would have waited, and makes it again when it is resumed.
    Retry { wait: Wait, is_reported: bool },
    /// It is busy, and has to let time pass.
    Breather,
}

impl Wait {
    pub const fn of(timeout: Timeout, expiry: Expiry) -> Kind {
        Kind::Wait(Self { timeout, expiry, mask: None, is_epoll: false })
    }

    pub const fn masked(timeout: Timeout, expiry: Expiry, mask: usize) -> Kind {
        Kind::Wait(Self { timeout, expiry, mask: Some(mask), is_epoll: false })
    }

    pub const fn epoll(timeout: Timeout, mask: Option<usize>) -> Kind {
        Kind::Wait(Self { timeout, expiry: Expiry::Zero, mask, is_epoll: true })
    }

    fn has_a_mask(self, arguments: [u64; 6]) -> bool {
        self.mask.is_some_and(|index| arguments[index] != 0)
    }

    fn note_time_left(self, memory: &Memory, arguments: [u64; 6], left: Nanos) {
        // The kernel too passes over a timeout that it cannot write.
        let _ = match self.timeout {
            Timeout::UpdatedNanos(index) => {
                memory.write_times(arguments[index], Unit::Nanos, &[left])
            }
            Timeout::UpdatedMicros(index) => {
                memory.write_times(arguments[index], Unit::Micros, &[left])
            }
            _ => Ok(()),
        };
    }
}

impl Waiting {
    /// For a call whose only timeout is that of its socket.
    pub fn on_a_file(is_reported: bool) -> Self {
        let wait =
            Wait { timeout: Timeout::None, expiry: Expiry::TryAgain, mask: None, is_epoll: false };
        Self::Retry { wait, is_reported }
    }

    /// Whether the call may have unblocked a signal that was pending, and so not have waited at all.
    pub fn may_be_over(self, registers: &Registers) -> bool {
        let Self::Retry { wait, is_reported } = self else { return false };
        !is_reported || wait.has_a_mask(registers.arguments())
    }

    /// The result of the call when its time is over.
    pub fn time_out(self, memory: &Memory, registers: &Registers) -> Option<i64> {
        let (wait, arguments) = match self {
            Self::Futex { .. } => return Some(failure(Errno::ETIMEDOUT)),
            Self::Sleep { .. } | Self::Epoll => return Some(0),
            Self::Breather => return None,
            Self::Retry { wait, .. } => (wait, registers.arguments()),
        };
        wait.note_time_left(memory, arguments, 0);
        if wait.expiry == Expiry::EmptySets {
            let empty = vec![0; usize::from(arguments[0] as u16).div_ceil(64) * 8];
            // A set that is left out has the address 0, where nothing can be written.
            arguments[1..4].iter().for_each(|set| _ = memory.write(*set, &empty));
        }
        Some(if wait.expiry == Expiry::TryAgain { failure(Errno::EAGAIN) } else { 0 })
    }

    /// The result of the call when a signal comes, with `left` of its time. If there is none, it is
    /// enough to resume the thread.
    pub fn interrupt(self, memory: &Memory, registers: &Registers, left: Nanos) -> Option<i64> {
        match self {
            Self::Futex { .. } | Self::Epoll => {}
            Self::Sleep { rest } => _ = memory.write_times(rest, Unit::Nanos, &[left]),
            Self::Retry { wait, .. } => {
                wait.note_time_left(memory, registers.arguments(), left);
                return None;
            }
            Self::Breather => return None,
        }
        Some(failure(Errno::EINTR))
    }
}

fn failure(errno: Errno) -> i64 {
    -(errno as i64)
}

impl Call<'_> {
    /// Holds the thread until `deadline`, unless that has come.
    fn hold(&mut self, waiting: Waiting, deadline: Nanos, clock: &Clock) -> Next {
        if deadline > clock.now() {
            return Next::Hold(waiting, deadline);
        }
        self.was_fruitless();
        waiting.time_out(&self.memory, &self.registers).map_or(Next::Proceed, Next::Answer)
    }
}

impl Machine {
    pub(super) fn wait_on_futex(&self, call: &mut Call<'_>) -> Result<Next, Cut> {
        let (address, operation, expected) = (call.arguments[0], call.int(1), call.int(2) as u32);
        if call.memory.read_u32(address)? != expected {
            return Err(Errno::EAGAIN.into());
        }
        let kind = match operation & libc::FUTEX_CLOCK_REALTIME {
            _ if operation as u64 & FUTEX_COMMAND == libc::FUTEX_WAIT as u64 => None,
            0 => Some(libc::CLOCK_MONOTONIC),
            _ => Some(libc::CLOCK_REALTIME),
        };
        let deadline = self.deadline_in(call, 3, kind)?;
        Ok(call.hold(Waiting::Futex { address, expected }, deadline, &self.clock))
    }

    /// The argument `index` is a span, or with a `kind` of clock, a time on that clock.
    pub(super) fn sleep(
        &self,
        call: &mut Call<'_>,
        index: usize,
        kind: Option<i32>,
    ) -> Result<Next, Cut> {
        let rest = if kind.is_none() { call.arguments[index + 1] } else { 0 };
        let deadline = self.deadline_in(call, index, kind)?;
        Ok(call.hold(Waiting::Sleep { rest }, deadline, &self.clock))
    }

    pub(super) fn wait(&mut self, call: &mut Call<'_>, wait: Wait) -> Result<Next, Cut> {
        let read = |index: usize, unit| call.memory.read_time(call.arguments[index], unit);
        // The kernel gets no timeout, which it would count in real time.
        let (span, endless) = match wait.timeout {
            Timeout::None => (NEVER, call.arguments),
            Timeout::Millis(index) if call.int(index) < 0 => (NEVER, call.arguments),
            Timeout::Millis(index) => {
                (Nanos::from(call.int(index)) * MILLISECOND, call.with(&[(index, u64::MAX)]))
            }
            Timeout::Nanos(index) | Timeout::UpdatedNanos(index) => {
                (read(index, Unit::Nanos)?, call.with(&[(index, 0)]))
            }
            Timeout::UpdatedMicros(index) => (read(index, Unit::Micros)?, call.with(&[(index, 0)])),
        };
        if span == 0 {
            call.was_fruitless();
            return Ok(Next::Proceed);
        }
        let deadline = call.earlier_deadline.unwrap_or_else(|| self.clock.after(span));
        if wait.is_epoll
            && !wait.has_a_mask(call.arguments)
            && self.epolls.is_quiet(call.process, call.int(0))
        {
            return Ok(Next::Hold(Waiting::Epoll, deadline));
        }
        let Some(result) = call.attempt(endless)? else {
            return Ok(Next::Hold(Waiting::Retry { wait, is_reported: true }, deadline));
        };
        if result <= 0 {
            call.was_fruitless();
        }
        wait.note_time_left(
            &call.memory,
            call.arguments,
            self.clock.left_until(deadline).min(span),
        );
        Ok(Next::Proceed)
    }

    pub(super) fn read(&mut self, call: &mut Call<'_>, is_plain: bool) -> Result<Next, Cut> {
        let Some(result) = call.attempt(call.arguments)? else {
            return Ok(self.network.hold_receiver(call, &self.clock));
        };
        if result <= 0 {
            call.was_fruitless();
            return Ok(Next::Proceed);
        }
        call.was_fruitful();
        self.network.note_receipt(call);
        // These devices fill the buffer, or with our interrupt pending, its first page.
        let [descriptor, buffer, size, ..] = call.arguments;
        let file = (is_plain && (result as u64 == size || result % 4096 == 0))
            .then(|| procfs::file(call.thread, descriptor));
        match file.flatten().filter(|it| it.file_type().is_char_device()).map(|it| it.rdev()) {
            Some(device) if RANDOM_DEVICES.contains(&device) => {
                self.fill_randomly(&call.memory, buffer, size).map(Next::Answer)
            }
            Some(ZERO_DEVICE) => {
                let zeros = vec![0; size.min(MOST_DEVICE_BYTES) as usize];
                call.memory.write(buffer, &zeros)?;
                Ok(Next::Answer(zeros.len() as i64))
            }
            _ => Ok(Next::Proceed),
        }
    }

    /// Tries a call again that the filter does not report.
    pub fn retry_unreported(&self, call: &mut Call<'_>) -> Result<Next, Cut> {
        let deadline = call.earlier_deadline.unwrap_or(NEVER);
        Ok(match call.attempt(call.arguments)? {
            Some(_) => Next::Proceed,
            None => Next::Hold(Waiting::on_a_file(false), deadline),
        })
    }

    fn deadline_in(&self, call: &Call<'_>, index: usize, kind: Option<i32>) -> Result<Nanos, Cut> {
        let time = call.memory.read_time(call.arguments[index], Unit::Nanos)?;
        Ok(self.clock.deadline(self.clock.resolve(time, kind)))
    }
}
