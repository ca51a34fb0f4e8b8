//! The calls that return at once: clocks, randomness, the host's name and signals.

use libc::CLOCK_REALTIME;

use super::{Call, Next};
use crate::{
    clock::SECOND,
    memory::{Memory, Unit},
    scheduler::Machine,
    tracer::Cut,
};

/// The kernel has a limit on one call too.
pub const MOST_DEVICE_BYTES: u64 = 32 << 20;
/// The size of each text in a `utsname`, of which the host's name is the second.
const NAME_BYTES: usize = 65;

impl Machine {
    pub(super) fn clock_gettime(&self, call: &Call<'_>) -> Result<Next, Cut> {
        call.memory.write_times(call.arguments[1], Unit::Nanos, &[self.clock.read(call.int(0))])?;
        Ok(Next::Answer(0))
    }

    pub(super) fn gettimeofday(&self, call: &Call<'_>) -> Result<Next, Cut> {
        let [time, zone, ..] = call.arguments;
        call.memory.write_times(time, Unit::Micros, &[self.clock.read(CLOCK_REALTIME)])?;
        if zone != 0 {
            call.memory.write(zone, &[0; 8])?;
        }
        Ok(Next::Answer(0))
    }

    pub(super) fn time(&self, call: &Call<'_>) -> Result<Next, Cut> {
        let seconds = self.clock.read(CLOCK_REALTIME) / SECOND;
        if call.arguments[0] != 0 {
            call.memory.write(call.arguments[0], &seconds.to_ne_bytes())?;
        }
        Ok(Next::Answer(seconds))
    }

    pub(super) fn getrandom(&mut self, call: &Call<'_>) -> Result<Next, Cut> {
        self.fill_randomly(&call.memory, call.arguments[0], call.arguments[1]).map(Next::Answer)
    }

    /// Returns how many bytes it has filled.
    pub fn fill_randomly(&mut self, memory: &Memory, address: u64, size: u64) -> Result<i64, Cut> {
        let mut bytes = vec![0; size.min(MOST_DEVICE_BYTES) as usize];
        self.random.fill(&mut bytes);
        memory.write(address, &bytes)?;
        Ok(bytes.len() as i64)
    }

    pub(super) fn uname(&self, call: &mut Call<'_>) -> Result<Next, Cut> {
        if call.attempt(call.arguments)? == Some(0) {
            let mut name = [0; NAME_BYTES];
            name[..NAME_BYTES - 1]
                .iter_mut()
                .zip(self.host_name.bytes())
                .for_each(|(to, it)| *to = it);
            call.memory.write(call.arguments[0] + NAME_BYTES as u64, &name)?;
        }
        Ok(Next::Proceed)
    }
}

/// The sender yields, so that the first thread of the receiver gets the signal, as it would from the kernel.
pub(super) fn send_signal(call: &mut Call<'_>) -> Result<Next, Cut> {
    call.attempt(call.arguments)?;
    call.was_fruitless();
    call.tracer.has_signals = true;
    call.tracer.await_the_killed();
    Ok(Next::Yield)
}
