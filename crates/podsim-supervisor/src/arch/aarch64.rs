//! All that is particular to arm64.

use libc::user_regs_struct;
use nix::{Result, sys::ptrace, unistd::Pid};
use seccompiler::TargetArch;

use crate::{calls::Entry, clock::READING_TAKES, kernel::set_call_number, memory::Memory};

pub const FILTER_ARCH: TargetArch = TargetArch::aarch64;
pub const ELF_MACHINE: u16 = libc::EM_AARCH64;
pub const CALL_INSTRUCTION: [u8; 4] = 0xd400_0001_u32.to_le_bytes();
pub const VDSO_FUNCTION: &str = "__kernel_clock_gettime";
/// The name of its version, and that name's ELF hash.
pub const VDSO_VERSION: (&str, u32) = ("LINUX_2.6.39", 0x075f_cb89);

/// arm64 has only the calls that all processors have.
pub const OWN_CALLS: &[Entry] = &[];

/// `clock_gettime(x0, x1)`, for a clock that lies `distance` bytes after this code's start.
///
/// It adds in one step, or a thread that is interrupted there would set the clock back.
pub fn vdso_code(distance: u32) -> Vec<u8> {
    let code: [u32; 16] = [
        0x1000_0002 | (distance / 4) << 5,          // adr x2, the clock
        0xc85f_7c43,                                // ldxr x3, [x2]
        0x9100_0063 | (READING_TAKES as u32) << 10, // add x3, x3, READING_TAKES
        0xc804_7c43,                                // stxr w4, x3, [x2]
        0x35ff_ffa4,                                // cbnz w4, back to ldxr
        0x9100_2042,                                // add x2, x2, 8
        0x9240_0c00,                                // and x0, x0, 15
        0xf860_7844,                                // ldr x4, [x2, x0, lsl 3]
        0x8b04_0063,                                // add x3, x3, x4
        0xd299_4004,                                // mov x4, 0xca00
        0xf2a7_7344,                                // movk x4, 0x3b9a, lsl 16
        0x9ac4_0865,                                // udiv x5, x3, x4
        0x9b04_8ca3,                                // msub x3, x5, x4, x3
        0xa900_0c25,                                // stp x5, x3, [x1]
        0xd280_0000,                                // mov x0, 0
        0xd65f_03c0,                                // ret
    ];
    code.map(u32::to_le_bytes).concat()
}

/// The registers of a thread that is stopped at a call.
#[derive(Clone, Copy)]
pub struct Registers(user_regs_struct);

impl Registers {
    pub fn of(thread: Pid) -> Result<Self> {
        ptrace::getregs(thread).map(Self)
    }

    pub fn number(&self) -> i64 {
        i64::from(self.0.regs[8] as i32)
    }

    pub fn arguments(&self) -> [u64; 6] {
        std::array::from_fn(|index| self.0.regs[index])
    }

    pub fn result(&self) -> i64 {
        self.0.regs[0].cast_signed()
    }

    pub fn next_instruction(&self) -> u64 {
        self.0.pc
    }

    pub fn stack(&self) -> u64 {
        self.0.sp
    }

    /// Makes a thread that is about to make a call make this one.
    pub fn replace_call(self, thread: Pid, number: i64, arguments: [u64; 6]) -> Result<()> {
        if number != self.number() {
            set_call_number(thread, number as i32)?;
        }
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
        (self.0.pc, self.0.regs[8]) = (address, number.cast_unsigned());
        set_call_number(thread, -1)?;
        ptrace::setregs(thread, self.with(arguments))
    }

    /// Gives a thread these registers and a result. If it has not made the call, it skips it.
    pub fn answer(self, thread: Pid, result: i64) -> Result<()> {
        set_call_number(thread, -1)?;
        self.leave_call(thread, result)
    }

    /// Gives a thread that has left its call these registers and a result, which may ask for a restart.
    pub fn leave_call(mut self, thread: Pid, result: i64) -> Result<()> {
        self.0.regs[0] = result.cast_unsigned();
        ptrace::setregs(thread, self.0)
    }

    /// Whether an interrupted thread was waiting in a call. If so, it makes that call again: here
    /// the kernel has stepped back to it already. One that failed with EINTR has lost its first argument.
    pub fn restart_if_waiting(self, _: Pid, memory: &Memory) -> Result<bool> {
        Ok(memory.read(self.0.pc) == Ok(CALL_INSTRUCTION))
    }

    fn with(mut self, arguments: [u64; 6]) -> user_regs_struct {
        self.0.regs[..6].copy_from_slice(&arguments);
        self.0
    }
}
