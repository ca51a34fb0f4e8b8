//! Gives a program that has just been loaded our vDSO and seeded bytes, before its first instruction.

use crate::{
    Error,
    arch::CALL_INSTRUCTION,
    calls::Call,
    clock::PART_BYTES,
    failed_to,
    memory::Memory,
    scheduler::Machine,
    tracer::{Cut, Stop, Tracer},
};

impl Machine {
    pub fn prepare_program(&mut self, tracer: &mut Tracer, index: usize) -> Result<(), Cut> {
        self.prepare(tracer, index).map_err(|cut| match cut {
            Cut::Refused(cause) => failed_to("give the program its clock")(cause).into(),
            other => other,
        })
    }

    fn prepare(&mut self, tracer: &mut Tracer, index: usize) -> Result<(), Cut> {
        while tracer.resume(index, true, 0)? != Stop::CallEdge {}
        let process = tracer.threads[index].process;
        self.timers.forget_at_exec(process);
        let open = |mapping| Memory::of(process, mapping).map_err(Error::Forbidden);
        tracer.threads[index].memory = open(0)?.into();
        let mut call = Call::of(tracer, index)?;
        let mapping = self.map_the_clock(&mut call)?;
        let (memory, stack) = (open(mapping)?, call.registers.stack());

        // After the count of arguments come the arguments and the variables, each list ended by 0.
        let mut entry = stack + 8 * (memory.read_u64(stack)? + 2);
        while memory.read_u64(entry)? != 0 {
            entry += 8;
        }
        for entry in (entry + 8..).step_by(16) {
            match memory.read_u64(entry)? {
                libc::AT_NULL => break,
                libc::AT_SYSINFO_EHDR => memory.write(entry + 8, &mapping.to_ne_bytes())?,
                // Go takes its randomness from these.
                libc::AT_RANDOM => {
                    _ = self.fill_randomly(&memory, memory.read_u64(entry + 8)?, 16)?
                }
                _ => {}
            }
        }
        tracer.threads[index].memory = memory.into();
        Ok(())
    }

    /// Returns the address of the vDSO.
    fn map_the_clock(&self, call: &mut Call<'_>) -> Result<u64, Cut> {
        use libc::{
            MAP_FIXED, MAP_PRIVATE, MAP_SHARED, PROT_EXEC, PROT_READ, PROT_WRITE, SYS_mmap,
        };

        let (start, path) = (call.registers.next_instruction(), call.registers.stack() - 256);
        let first_instruction = call.memory.read::<{ CALL_INSTRUCTION.len() }>(start)?;
        call.memory.write(start, &CALL_INSTRUCTION)?;
        call.memory.write(path, format!("{}\0", self.clock.path()).as_bytes())?;
        call.use_instruction_at(start);

        let file = call.make(libc::SYS_openat, &[0, path, libc::O_RDWR as u64])?;
        let (code, data) = ((PROT_READ | PROT_EXEC) as u64, (PROT_READ | PROT_WRITE) as u64);
        let (private, shared) = (MAP_PRIVATE as u64, (MAP_SHARED | MAP_FIXED) as u64);
        let mapping = call.make(SYS_mmap, &[0, 2 * PART_BYTES, code, private, file])?;
        call.make(SYS_mmap, &[mapping + PART_BYTES, PART_BYTES, data, shared, file, PART_BYTES])?;
        call.make(libc::SYS_close, &[file])?;

        call.memory.write(path, &[0; 256])?;
        call.memory.write(start, &first_instruction)?;
        call.answer(0).map(|()| mapping)
    }
}
