//! All that is particular to x86-64.

use libc::user_regs_struct;
use nix::{Result, sys::ptrace, unistd::Pid};
use seccompiler::TargetArch;

use crate::{
    calls::{Entry, Expiry, Kind, Only, Timeout, Wait},
    clock::READING_TAKES,
    memory::Memory,
    tracer::restart_code,
};

pub const FILTER_ARCH: TargetArch = TargetArch::x86_64;
pub const ELF_MACHINE: u16 = libc::EM_X86_64;
pub const CALL_INSTRUCTION: [u8; 2] = [0x0f, 0x05];
pub const VDSO_FUNCTION: &str = "__vdso_clock_gettime";
/// The name of its version, and that name's ELF hash.
pub const VDSO_VERSION: (&str, u32) = ("LINUX_2.6", 0x03ae_75f6);

/// The calls that newer processors have only in another form.
pub const OWN_CALLS: &[Entry] = &[
    (libc::SYS_poll, Wait::of(Timeout::Millis(2), Expiry::Zero), Only::Always),
    (libc::SYS_epoll_wait, Wait::epoll(Timeout::Millis(3), None), Only::NonZero(3)),
    (libc::SYS_select, Wait::of(Timeout::UpdatedMicros(4), Expiry::EmptySets), Only::Always),
    (libc::SYS_pause, Wait::of(Timeout::None, Expiry::Zero), Only::Always),
    (libc::SYS_signalfd, Kind::Signalfd, Only::Always),
    (libc::SYS_time, Kind::Time, Only::Always),
    (libc::SYS_alarm, Kind::Alarm, Only::Always),
    (libc::SYS_open, Kind::Paths(&[0]), Only::Always),
    (libc::SYS_stat, Kind::Paths(&[0]), Only::Always),
    (libc::SYS_lstat, Kind::Paths(&[0]), Only::Always),
    (libc::SYS_access, Kind::Paths(&[0]), Only::Always),
    (libc::SYS_readlink, Kind::Paths(&[0]), Only::Always),
    (libc::SYS_mkdir, Kind::Paths(&[0]), Only::Always),
    (libc::SYS_rmdir, Kind::Paths(&[0]), Only::Always),
    (libc::SYS_unlink, Kind::Paths(&[0]), Only::Always),
    (libc::SYS_chmod, Kind::Paths(&[0]), Only::Always),
    (libc::SYS_rename, Kind::Paths(&[0, 1]), Only::Always),
];

/// `clock_gettime(rdi, rsi)`, for a clock that lies `distance` bytes after this code's start.
///
/// It adds in one step, or a thread that is interrupted there would set the clock back.
pub fn vdso_code(distance: u32) -> Vec<u8> {
    let [a, b, c, d] = (distance - 7).to_le_bytes();
    let code: [&[u8]; 12] = [
        &[0x48, 0x8d, 0x0d, a, b, c, d],          // lea rcx, [the clock]
        &[0x48, 0x83, 0x01, READING_TAKES as u8], // add qword [rcx], READING_TAKES
        &[0x48, 0x8b, 0x01],                      // mov rax, [rcx]
        &[0x83, 0xe7, 0x0f],                      // and edi, 15
        &[0x48, 0x03, 0x44, 0xf9, 0x08],          // add rax, [rcx + 8 + 8 * rdi]
        &[0x31, 0xd2],                            // xor edx, edx
        &[0xb9, 0x00, 0xca, 0x9a, 0x3b],          // mov ecx, 1000000000
        &[0x48, 0xf7, 0xf1],                      // div rcx
        &[0x48, 0x89, 0x06],                      // mov [rsi], rax
        &[0x48, 0x89, 0x56, 0x08],                // mov [rsi + 8], rdx
        &[0x31, 0xc0],                            // xor eax, eax
        &[0xc3],                                  // ret
    ];
    code.concat()
}

/// The registers of a thread that is stopped at a call.
#[derive(Clone, Copy)]
pub struct Registers(user_regs_struct);

impl Registers {
    pub fn of(thread: Pid) -> Result<Self> {
        ptrace::getregs(thread).map(Self)
    }

    pub fn number(&self) -> i64 {
        self.0.orig_rax.cast_signed()
    }

    pub fn arguments(&self) -> [u64; 6] {
        [self.0.rdi, self.0.rsi, self.0.rdx, self.0.r10, self.0.r8, self.0.r9]
    }

    pub fn result(&self) -> i64 {
        self.0.rax.cast_signed()
    }

    pub fn next_instruction(&self) -> u64 {
        self.0.rip
    }

    pub fn stack(&self) -> u64 {
        self.0.rsp
    }

    /// Makes a thread that is about to make a call make this one.
    pub fn replace_call(mut self, thread: Pid, number: i64, arguments: [u64; 6]) -> Result<()> {
        self.0.orig_rax = number.cast_unsigned();
        ptrace::setregs(thread, self.with(arguments))
    }

    /// Makes a thread that has left a call make another, with the instruction at `address`.
    pub fn call_at(
        mut self,
        thread: Pid,
        address: u64,
        number: i64,
        arguments: [u64; 6],
    ) -> Result<()> {
        (self.0.rip, self.0.rax, self.0.orig_rax) = (address, number.cast_unsigned(), u64::MAX);
        ptrace::setregs(thread, self.with(arguments))
    }

    /// Gives a thread these registers and a result. If it has not made the call, it skips it.
    pub fn answer(mut self, thread: Pid, result: i64) -> Result<()> {
        self.0.orig_rax = u64::MAX;
        self.leave_call(thread, result)
    }

    /// Gives a thread that has left its call these registers and a result, which may ask for a restart.
    pub fn leave_call(mut self, thread: Pid, result: i64) -> Result<()> {
        self.0.rax = result.cast_unsigned();
        ptrace::setregs(thread, self.0)
    }

    /// Whether an interrupted thread was waiting in a call. If so, it makes that call again.
    pub fn restart_if_waiting(self, thread: Pid, _: &Memory) -> Result<bool> {
        let code = restart_code(self.result()).filter(|_| self.number() >= 0);
        code.map_or(Ok(false), |code| self.leave_call(thread, code).map(|()| true))
    }

    fn with(mut self, arguments: [u64; 6]) -> user_regs_struct {
        [self.0.rdi, self.0.rsi, self.0.rdx, self.0.r10, self.0.r8, self.0.r9] = arguments;
        self.0
    }
}
