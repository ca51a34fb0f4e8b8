//! Timers that end in a signal or a readable file: `alarm`, `setitimer`, `timer_create` and `timerfd_create`.
//!
//! The kernel sees none of them. A timer's file is a pipe, which holds the count of its expiries.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read, Write},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::fs::{MetadataExt, OpenOptionsExt},
    },
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    unistd::Pid,
};

use crate::{
    calls::{Call, Next, TimerCall},
    clock::{Clock, NEVER, Nanos, SECOND},
    failed_to, kernel,
    memory::Unit,
    procfs::{self, Inode},
    tracer::Cut,
};

#[derive(Default)]
pub struct Timers {
    all: BTreeMap<Name, Timer>,
    created: i32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    /// The one that `alarm` and `setitimer` share.
    Interval(Pid),
    Numbered(Pid, i32),
    File(Inode),
}

struct Timer {
    clock: i32,
    due: Nanos,
    period: Nanos,
    /// Timers that are due together fire in this order.
    number: i32,
    overrun: i32,
    effect: Effect,
}

enum Effect {
    Signal {
        process: Pid,
        thread: Option<Pid>,
        signal: i32,
        value: u64,
    },
    /// The end of the pipe that is written to.
    File(File),
    Nothing,
}

impl Timers {
    pub fn handle(
        &mut self,
        call: &mut Call<'_>,
        which: TimerCall,
        clock: &Clock,
    ) -> Result<Next, Cut> {
        let numbered = Name::Numbered(call.process, call.int(0));
        let [_, second, third, fourth, ..] = call.arguments;
        let is_absolute = call.int(1) & libc::TIMER_ABSTIME != 0;
        let change = Some((third, is_absolute));
        let (name, unit, change, old) = match which {
            TimerCall::Create => return self.create(call),
            TimerCall::CreateFile => return self.create_file(call),
            TimerCall::Delete => {
                return Ok(self
                    .all
                    .remove(&numbered)
                    .map(|_| Next::Answer(0))
                    .ok_or(Errno::EINVAL)?);
            }
            TimerCall::GetOverrun => return Ok(Next::Answer(self.get(numbered)?.overrun.into())),
            TimerCall::Set => (numbered, Unit::Nanos, change, fourth),
            TimerCall::Get => (numbered, Unit::Nanos, None, second),
            TimerCall::SetFile => (Name::File(call.inode()?), Unit::Nanos, change, fourth),
            TimerCall::GetFile => (Name::File(call.inode()?), Unit::Nanos, None, second),
            // The others count processor time, of which none passes.
            TimerCall::SetInterval | TimerCall::GetInterval if call.int(0) != libc::ITIMER_REAL => {
                let old = if matches!(which, TimerCall::SetInterval) { third } else { second };
                call.memory.write_times(old, Unit::Micros, &[0, 0])?;
                return Ok(Next::Answer(0));
            }
            TimerCall::SetInterval => {
                (self.interval(call), Unit::Micros, Some((second, false)), third)
            }
            TimerCall::GetInterval => (self.interval(call), Unit::Micros, None, second),
        };
        let timer = self.get(name)?;
        let setting = [timer.period, timer.left(clock)];
        if let Some((new, is_absolute)) = change {
            let read = |offset| {
                if new == 0 {
                    Ok(0)
                } else {
                    call.memory.read_time(new.saturating_add(offset), unit)
                }
            };
            timer.set(read(16)?, read(0)?, is_absolute, clock);
        }
        call.memory.write_times(old, unit, &setting)?;
        Ok(Next::Answer(0))
    }

    pub fn alarm(&mut self, call: &Call<'_>, clock: &Clock) -> Result<Next, Cut> {
        let name = self.interval(call);
        let timer = self.get(name)?;
        let left = timer.left(clock);
        timer.set(Nanos::from(call.int(0) as u32) * SECOND, 0, false, clock);
        Ok(Next::Answer(if left == 0 { 0 } else { ((left + SECOND / 2) / SECOND).max(1) }))
    }

    /// Fires the timers that are due, and says whether there were any.
    pub fn fire(&mut self, now: Nanos) -> bool {
        let mut due: Vec<_> = self.all.values_mut().filter(|timer| timer.due <= now).collect();
        due.sort_by_key(|timer| (timer.due, timer.number));
        due.iter_mut().for_each(|timer| timer.fire(now));
        !due.is_empty()
    }

    pub fn next_due(&self) -> Nanos {
        self.all.values().map(|timer| timer.due).min().unwrap_or(NEVER)
    }

    pub fn forget_at_exec(&mut self, process: Pid) {
        self.all.retain(|name, _| !matches!(name, Name::Numbered(owner, _) if *owner == process));
    }

    pub fn forget_all_but(&mut self, is_alive: impl Fn(Pid) -> bool) {
        self.all.retain(|name, _| match name {
            Name::Interval(owner) | Name::Numbered(owner, _) => is_alive(*owner),
            Name::File(_) => true,
        });
    }

    fn get(&mut self, name: Name) -> Result<&mut Timer, Errno> {
        self.all.get_mut(&name).ok_or(Errno::EINVAL)
    }

    fn add(&mut self, name: Name, clock: i32, effect: Effect) {
        let timer =
            Timer { clock, due: NEVER, period: 0, number: self.created, overrun: 0, effect };
        self.all.insert(name, timer);
        self.created = self.created.wrapping_add(1);
    }

    fn interval(&mut self, call: &Call<'_>) -> Name {
        let (process, name) = (call.process, Name::Interval(call.process));
        if !self.all.contains_key(&name) {
            let effect = Effect::Signal { process, thread: None, signal: libc::SIGALRM, value: 0 };
            self.add(name, libc::CLOCK_MONOTONIC, effect);
        }
        name
    }

    fn create(&mut self, call: &Call<'_>) -> Result<Next, Cut> {
        let ([_, event, result, ..], clock) = (call.arguments, call.int(0));
        let (process, number) = (call.process, self.created);
        let counts_processor_time = clock < 0
            || [libc::CLOCK_PROCESS_CPUTIME_ID, libc::CLOCK_THREAD_CPUTIME_ID].contains(&clock);
        let int = |offset| call.memory.read_u32(event.saturating_add(offset)).map(u32::cast_signed);
        let effect = match event {
            _ if counts_processor_time => Effect::Nothing,
            0 => Effect::Signal {
                process,
                thread: None,
                signal: libc::SIGALRM,
                value: number as u64,
            },
            _ if int(12)? == libc::SIGEV_NONE => Effect::Nothing,
            _ => {
                let thread = (int(12)? == libc::SIGEV_THREAD_ID).then_some(Pid::from_raw(int(16)?));
                Effect::Signal {
                    process,
                    thread,
                    signal: int(8)?,
                    value: call.memory.read_u64(event)?,
                }
            }
        };
        call.memory.write(result, &number.to_ne_bytes())?;
        self.add(Name::Numbered(process, number), clock, effect);
        Ok(Next::Answer(0))
    }

    fn create_file(&mut self, call: &mut Call<'_>) -> Result<Next, Cut> {
        self.all.retain(|_, timer| !matches!(&timer.effect, Effect::File(pipe) if is_closed(pipe)));
        let failed = failed_to("make a timer");
        let pipe = File::from(OwnedFd::from(io::pipe().map_err(&failed)?.1));
        let inode = pipe.metadata().map_err(&failed)?.ino();
        let path = call.memory.lend(1, procfs::own_file(pipe.as_raw_fd()).as_bytes())?;
        let flags = call.int(1) & (libc::O_NONBLOCK | libc::O_CLOEXEC);
        let descriptor = call.make(libc::SYS_openat, &[0, path, flags as u64])?;
        self.add(Name::File(inode), call.int(0), Effect::File(pipe));
        Ok(Next::Answer(descriptor.cast_signed()))
    }
}

impl Timer {
    fn left(&self, clock: &Clock) -> Nanos {
        if self.due == NEVER { 0 } else { clock.left_until(self.due).max(1000) }
    }

    fn set(&mut self, time: Nanos, period: Nanos, is_absolute: bool, clock: &Clock) {
        let due = clock.resolve(time, is_absolute.then_some(self.clock));
        (self.due, self.period) = (if time == 0 { NEVER } else { due }, period);
        if let Effect::File(pipe) = &self.effect {
            take_expiries(pipe);
        }
    }

    fn fire(&mut self, now: Nanos) {
        let missed = now.saturating_sub(self.due).checked_div(self.period).unwrap_or_default();
        let next = self.due.saturating_add(self.period.saturating_mul(missed + 1));
        self.due = if self.period == 0 { NEVER } else { next };
        self.overrun = missed.try_into().unwrap_or(i32::MAX);
        match &mut self.effect {
            Effect::Signal { process, thread, signal, value } => {
                let head = [*signal, 0, libc::SI_TIMER, 0, self.number, self.overrun];
                let mut info = [0; 128];
                info[..24].copy_from_slice(head.map(i32::to_ne_bytes).as_flattened());
                info[24..32].copy_from_slice(&value.to_ne_bytes());
                // A timer whose thread has ended tells nobody.
                let _ = kernel::queue_signal(*process, *thread, *signal, &info);
            }
            Effect::File(pipe) if is_closed(pipe) => self.due = NEVER,
            Effect::File(pipe) => {
                let expiries = take_expiries(pipe).saturating_add(missed as u64 + 1);
                // The pipe is empty, and has a reader.
                let _ = pipe.write_all(&expiries.to_ne_bytes());
            }
            Effect::Nothing => {}
        }
    }
}

/// Whether the program has closed the timer's file.
fn is_closed(pipe: &File) -> bool {
    let mut entry = [PollFd::new(pipe.as_fd(), PollFlags::empty())];
    poll(&mut entry, PollTimeout::ZERO) == Ok(1)
}

/// Empties the pipe. It is opened anew each time, because a reader that stayed would hide its closing.
fn take_expiries(pipe: &File) -> u64 {
    let (mut count, path) = ([0; 8], procfs::own_file(pipe.as_raw_fd()));
    let reader = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
    reader.and_then(|mut it| it.read_exact(&mut count)).map_or(0, |()| u64::from_ne_bytes(count))
}
