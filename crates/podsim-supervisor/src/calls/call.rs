//! A thread that is stopped at a call, and the ways to make that call for it.

use std::rc::Rc;

use nix::{errno::Errno, sys::ptrace, unistd::Pid};

use crate::{
    arch::{CALL_INSTRUCTION, Registers},
    clock::Nanos,
    kernel,
    memory::Memory,
    procfs::{self, Inode},
    tracer::{Cut, Stop, Tracer, restart_code},
};

pub struct Call<'a> {
    pub tracer: &'a mut Tracer,
    index: usize,
    pub thread: Pid,
    pub process: Pid,
    pub memory: Rc<Memory>,
    /// As they were when the thread stopped.
    pub registers: Registers,
    pub arguments: [u64; 6],
    /// If the thread has waited in this call before, the deadline that it had.
    pub earlier_deadline: Option<Nanos>,
    /// Where the program has an instruction that makes a call, once the thread has left its own.
    instruction: Option<u64>,
}

impl<'a> Call<'a> {
    pub fn of(tracer: &'a mut Tracer, index: usize) -> Result<Self, Cut> {
        let thread = &tracer.threads[index];
        let (memory, process, thread) = (Rc::clone(&thread.memory), thread.process, thread.id);
        let registers = Registers::of(thread)?;
        let (arguments, earlier_deadline, instruction) = (registers.arguments(), None, None);
        Ok(Self {
            tracer,
            index,
            thread,
            process,
            memory,
            registers,
            arguments,
            earlier_deadline,
            instruction,
        })
    }

    pub fn number(&self) -> i64 {
        self.registers.number()
    }

    pub fn int(&self, index: usize) -> i32 {
        self.arguments[index] as i32
    }

    /// The socket or the pipe that the first argument names.
    pub fn inode(&self) -> Result<Inode, Errno> {
        procfs::inode(self.thread, self.arguments[0]).ok_or(Errno::EBADF)
    }

    /// The arguments, with these changed.
    pub fn with(&self, changes: &[(usize, u64)]) -> [u64; 6] {
        let mut arguments = self.arguments;
        changes.iter().for_each(|(index, value)| arguments[*index] = *value);
        arguments
    }

    pub fn answer(&self, result: i64) -> Result<(), Cut> {
        Ok(self.registers.answer(self.thread, result)?)
    }

    /// Makes the call with these arguments, without letting it wait. If it would have waited there
    /// is no result, and the thread makes its own call again when it is next resumed.
    pub fn attempt(&mut self, arguments: [u64; 6]) -> Result<Option<i64>, Cut> {
        let is_changed = arguments != self.arguments;
        if is_changed {
            self.registers.replace_call(self.thread, self.number(), arguments)?;
        }
        // With an interrupt pending, a call returns where it would sleep.
        ptrace::interrupt(self.thread)?;
        let result = self.run_to(1)?;
        let restart = restart_code(result);
        if is_changed || restart.is_some_and(|code| code != result) {
            self.registers.leave_call(self.thread, restart.unwrap_or(result))?;
        }
        Ok(restart.is_none().then_some(result))
    }

    /// Makes a call that cannot wait, in place of the thread's own or after it. The caller then
    /// has to give the thread its registers back, with an answer or a [`restart`](Self::restart).
    pub fn make(&mut self, number: i64, given: &[u64]) -> Result<u64, Cut> {
        let arguments = std::array::from_fn(|index| given.get(index).copied().unwrap_or_default());
        let result = match self.instruction {
            None => {
                self.registers.replace_call(self.thread, number, arguments)?;
                self.run_to(1)?
            }
            Some(address) => {
                self.registers.call_at(self.thread, address, number, arguments)?;
                // On its way from one call to the next, the thread would take a signal.
                let mask = kernel::swap_signal_mask(self.thread, u64::MAX)?;
                let result = self.run_to(2)?;
                kernel::swap_signal_mask(self.thread, mask)?;
                result
            }
        };
        match result {
            -4095..0 => Err(Cut::Refused(Errno::from_raw(-result as i32))),
            _ => Ok(result.cast_unsigned()),
        }
    }

    /// Has further calls made with the instruction at `address`. The thread has left its own.
    pub fn use_instruction_at(&mut self, address: u64) {
        self.instruction = Some(address);
    }

    /// Has the thread make its own call anew, after others were made in its place.
    pub fn restart(&self) -> Result<(), Cut> {
        let address = self.own_instruction();
        Ok(self.registers.call_at(self.thread, address, self.number(), self.arguments)?)
    }

    pub fn was_fruitless(&mut self) {
        self.tracer.threads[self.index].fruitless_calls += 1;
    }

    pub fn was_fruitful(&mut self) {
        self.tracer.threads[self.index].fruitless_calls = 0;
        self.tracer.spin.saw_a_read();
    }

    /// What a start loads differs with the caches on the disk, and must not decide when turns end.
    pub fn named_another_file(&mut self) {
        self.was_fruitful();
        self.tracer.threads[self.index].restless_calls = 0;
    }

    /// Runs the thread until it has entered or left a call so often, and returns the call's result.
    fn run_to(&mut self, mut edges: u32) -> Result<i64, Cut> {
        while edges > 0 {
            edges -= u32::from(self.tracer.resume(self.index, true, 0)? == Stop::CallEdge);
        }
        self.instruction = self.instruction.or(Some(self.own_instruction()));
        Ok(Registers::of(self.thread)?.result())
    }

    fn own_instruction(&self) -> u64 {
        self.registers.next_instruction().wrapping_sub(CALL_INSTRUCTION.len() as u64)
    }
}
