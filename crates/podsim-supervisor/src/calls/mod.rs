//! The system calls that the supervisor takes a hand in, and the filter that stops a thread at them.

mod call;
mod simple;
mod waits;

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

pub use self::{
    call::Call,
    waits::{Expiry, Timeout, Wait, Waiting},
};
use crate::{arch, clock::Nanos, scheduler::Machine, tracer::Cut};

/// A call's number, what it does, and when the filter reports it.
pub type Entry = (i64, Kind, Only);

#[derive(Clone, Copy)]
pub enum Kind {
    Futex,
    Sleep,
    SleepOnClock,
    Yield,
    Wait(Wait),
    /// `is_plain` if the second and third arguments are one buffer.
    Read {
        is_plain: bool,
    },
    ClockGettime,
    Gettimeofday,
    #[cfg_attr(target_arch = "aarch64", expect(dead_code))]
    Time,
    Random,
    Uname,
    Signal,
    Signalfd,
    /// The arguments with these indices are paths.
    Paths(&'static [usize]),
    /// As `Paths`, and each path follows the descriptor of its folder.
    PathsAt(&'static [usize]),
    #[cfg_attr(target_arch = "aarch64", expect(dead_code))]
    Alarm,
    Timer(TimerCall),
    Socket(SocketCall),
    /// It could wait or send behind the supervisor's back, and programs manage without it.
    Missing,
}

#[derive(Clone, Copy)]
pub enum TimerCall {
    SetInterval,
    GetInterval,
    Create,
    Set,
    Get,
    GetOverrun,
    Delete,
    CreateFile,
    SetFile,
    GetFile,
}

#[derive(Clone, Copy)]
pub enum SocketCall {
    Create,
    Bind,
    Listen,
    Connect,
    Accept,
    OwnName,
    PeerName,
    SetOption,
    GetOption,
    Write,
    SendTo,
    SendMessage,
    SendMessages,
}

/// When the filter reports a call. Each stop costs microseconds.
#[derive(Clone, Copy, PartialEq)]
pub enum Only {
    Always,
    /// If this argument, an `int`, is not zero.
    NonZero(u8),
    /// If this argument lacks `AT_EMPTY_PATH`.
    WithPath(u8),
    FutexWait,
    /// If the program may use the network, and else only with an address in this argument.
    Sending(Option<u8>),
}

/// What becomes of a thread after its call has been handled.
pub enum Next {
    /// It goes on, and makes the call itself if that has not been done.
    Proceed,
    Answer(i64),
    /// It goes on after the others have had a turn.
    Yield,
    Hold(Waiting, Nanos),
}

#[rustfmt::skip]
const CALLS: &[Entry] = {
    use {Only::*, SocketCall as S, TimerCall as T, libc::*};
    &[
        (SYS_futex, Kind::Futex, FutexWait),
        (SYS_nanosleep, Kind::Sleep, Always),
        (SYS_clock_nanosleep, Kind::SleepOnClock, Always),
        (SYS_sched_yield, Kind::Yield, Always),
        (SYS_epoll_pwait, Wait::epoll(Timeout::Millis(3), Some(4)), NonZero(3)),
        (SYS_epoll_pwait2, Wait::epoll(Timeout::Nanos(3), Some(4)), Always),
        (SYS_ppoll, Wait::masked(Timeout::UpdatedNanos(2), Expiry::Zero, 3), Always),
        (SYS_pselect6, Wait::masked(Timeout::UpdatedNanos(4), Expiry::EmptySets, 5), Always),
        (SYS_rt_sigsuspend, Wait::masked(Timeout::None, Expiry::Zero, 0), Always),
        (SYS_rt_sigtimedwait, Wait::of(Timeout::Nanos(2), Expiry::TryAgain), Always),
        (SYS_wait4, Wait::of(Timeout::None, Expiry::Zero), Always),
        (SYS_waitid, Wait::of(Timeout::None, Expiry::Zero), Always),
        (SYS_read, Kind::Read { is_plain: true }, Always),
        (SYS_readv, Kind::Read { is_plain: false }, Always),
        (SYS_recvfrom, Kind::Read { is_plain: false }, Always),
        (SYS_recvmsg, Kind::Read { is_plain: false }, Always),

        (SYS_clock_gettime, Kind::ClockGettime, Always),
        (SYS_gettimeofday, Kind::Gettimeofday, Always),
        (SYS_getrandom, Kind::Random, Always),
        (SYS_uname, Kind::Uname, Always),

        (SYS_kill, Kind::Signal, Always),
        (SYS_tkill, Kind::Signal, Always),
        (SYS_tgkill, Kind::Signal, Always),
        (SYS_rt_sigqueueinfo, Kind::Signal, Always),
        (SYS_rt_tgsigqueueinfo, Kind::Signal, Always),
        (SYS_pidfd_send_signal, Kind::Signal, Always),
        (SYS_signalfd4, Kind::Signalfd, Always),

        (SYS_openat, Kind::PathsAt(&[1]), Always),
        (SYS_openat2, Kind::PathsAt(&[1]), Always),
        (SYS_newfstatat, Kind::PathsAt(&[1]), WithPath(3)),
        (SYS_statx, Kind::PathsAt(&[1]), WithPath(2)),
        (SYS_faccessat, Kind::PathsAt(&[1]), Always),
        (SYS_faccessat2, Kind::PathsAt(&[1]), Always),
        (SYS_readlinkat, Kind::PathsAt(&[1]), Always),
        (SYS_mkdirat, Kind::PathsAt(&[1]), Always),
        (SYS_unlinkat, Kind::PathsAt(&[1]), Always),
        (SYS_fchmodat, Kind::PathsAt(&[1]), Always),
        (SYS_renameat, Kind::PathsAt(&[1, 3]), Always),
        (SYS_renameat2, Kind::PathsAt(&[1, 3]), Always),
        (SYS_chdir, Kind::Paths(&[0]), Always),
        (SYS_inotify_add_watch, Kind::Paths(&[1]), Always),

        (SYS_setitimer, Kind::Timer(T::SetInterval), Always),
        (SYS_getitimer, Kind::Timer(T::GetInterval), Always),
        (SYS_timer_create, Kind::Timer(T::Create), Always),
        (SYS_timer_settime, Kind::Timer(T::Set), Always),
        (SYS_timer_gettime, Kind::Timer(T::Get), Always),
        (SYS_timer_getoverrun, Kind::Timer(T::GetOverrun), Always),
        (SYS_timer_delete, Kind::Timer(T::Delete), Always),
        (SYS_timerfd_create, Kind::Timer(T::CreateFile), Always),
        (SYS_timerfd_settime, Kind::Timer(T::SetFile), Always),
        (SYS_timerfd_gettime, Kind::Timer(T::GetFile), Always),

        (SYS_socket, Kind::Socket(S::Create), Always),
        (SYS_bind, Kind::Socket(S::Bind), Always),
        (SYS_listen, Kind::Socket(S::Listen), Always),
        (SYS_connect, Kind::Socket(S::Connect), Always),
        (SYS_accept, Kind::Socket(S::Accept), Always),
        (SYS_accept4, Kind::Socket(S::Accept), Always),
        (SYS_getsockname, Kind::Socket(S::OwnName), Always),
        (SYS_getpeername, Kind::Socket(S::PeerName), Always),
        (SYS_setsockopt, Kind::Socket(S::SetOption), Always),
        (SYS_getsockopt, Kind::Socket(S::GetOption), Always),
        (SYS_write, Kind::Socket(S::Write), Sending(None)),
        (SYS_writev, Kind::Socket(S::Write), Sending(None)),
        (SYS_sendto, Kind::Socket(S::SendTo), Sending(Some(4))),
        (SYS_sendmsg, Kind::Socket(S::SendMessage), Always),
        (SYS_sendmmsg, Kind::Socket(S::SendMessages), Always),

        (SYS_io_uring_setup, Kind::Missing, Always),
        (SYS_futex_waitv, Kind::Missing, Always),
    ]
};

fn entries() -> impl Iterator<Item = &'static Entry> {
    CALLS.iter().chain(arch::OWN_CALLS)
}

pub fn kind_of(number: i64) -> Option<Kind> {
    entries().find(|entry| entry.0 == number).map(|entry| entry.1)
}

pub fn filter(has_network: bool) -> Result<BpfProgram, BackendError> {
    use {SeccompCmpArgLen::*, SeccompCmpOp::*};
    let rule = |index, width, comparison, value: i32| {
        SeccompRule::new(vec![SeccompCondition::new(index, width, comparison, value as u64)?])
    };
    let futex = |command| rule(1, Dword, MaskedEq(waits::FUTEX_COMMAND), command);
    let mut rules = BTreeMap::new();
    for (number, _, only) in entries() {
        let any_of = match *only {
            Only::Always => Vec::new(),
            Only::NonZero(index) => vec![rule(index, Dword, Ne, 0)?],
            Only::WithPath(index) => {
                vec![rule(index, Dword, MaskedEq(libc::AT_EMPTY_PATH as u64), 0)?]
            }
            Only::FutexWait => vec![futex(libc::FUTEX_WAIT)?, futex(libc::FUTEX_WAIT_BITSET)?],
            Only::Sending(_) if has_network => Vec::new(),
            Only::Sending(Some(index)) => vec![rule(index, Qword, Ne, 0)?],
            Only::Sending(None) => continue,
        };
        rules.insert(*number, any_of);
    }
    let (otherwise, report) = (SeccompAction::Allow, SeccompAction::Trace(0));
    SeccompFilter::new(rules, otherwise, report, arch::FILTER_ARCH)?.try_into()
}

impl Machine {
    /// Handles the call that a thread is about to make.
    pub fn handle(&mut self, call: &mut Call<'_>) -> Result<Next, Cut> {
        let Some(kind) = kind_of(call.number()) else { return Ok(Next::Proceed) };
        match kind {
            Kind::Futex => self.wait_on_futex(call),
            Kind::Sleep => self.sleep(call, 0, None),
            Kind::SleepOnClock => {
                let is_absolute = call.int(1) & libc::TIMER_ABSTIME != 0;
                self.sleep(call, 2, is_absolute.then(|| call.int(0)))
            }
            Kind::Yield => call.answer(0).map(|()| call.was_fruitless()).map(|()| Next::Yield),
            Kind::Wait(wait) => self.wait(call, wait),
            Kind::Read { is_plain } => self.read(call, is_plain),
            Kind::ClockGettime => self.clock_gettime(call),
            Kind::Gettimeofday => self.gettimeofday(call),
            Kind::Time => self.time(call),
            Kind::Random => self.getrandom(call),
            Kind::Uname => self.uname(call),
            Kind::Signal => simple::send_signal(call),
            Kind::Signalfd => {
                self.epolls.may_hold_a_signalfd = true;
                Ok(Next::Proceed)
            }
            Kind::Paths(indices) => self.files.redirect(call, indices, false),
            Kind::PathsAt(indices) => self.files.redirect(call, indices, true),
            Kind::Alarm => self.timers.alarm(call, &self.clock),
            Kind::Timer(which) => self.timers.handle(call, which, &self.clock),
            Kind::Socket(which) => self.network.handle(call, which, &self.clock),
            Kind::Missing => Err(Cut::Refused(nix::errno::Errno::ENOSYS)),
        }
    }
}
