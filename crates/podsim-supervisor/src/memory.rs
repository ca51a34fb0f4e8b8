//! A process's memory. It is reached through `/proc`, since Docker may refuse `process_vm_readv`.

use std::{fs::File, io, os::unix::fs::FileExt};

use nix::{Result, errno::Errno, unistd::Pid};

use crate::clock::{NEVER, Nanos, PART_BYTES, SECOND};

const LONGEST_PATH: usize = 4096;

/// The unit of the second field of a time: a `timespec` or a `timeval`.
#[derive(Clone, Copy)]
pub enum Unit {
    Nanos = 1,
    Micros = 1000,
}

impl Unit {
    pub fn encode(self, times: &[Nanos]) -> Vec<u8> {
        let fields = times.iter().flat_map(|time| [time / SECOND, time % SECOND / self as i64]);
        fields.flat_map(i64::to_ne_bytes).collect()
    }
}

/// Each method fails as the program's own call would, mostly with EFAULT.
pub struct Memory {
    file: File,
    /// Where the clock's file is mapped.
    pub mapping: u64,
}

impl Memory {
    pub fn of(process: Pid, mapping: u64) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(format!("/proc/{process}/mem"))?;
        Ok(Self { file, mapping })
    }

    pub fn read_into(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(bytes, address).map_err(|_| Errno::EFAULT)
    }

    pub fn read<const N: usize>(&self, address: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_into(address, &mut bytes).map(|()| bytes)
    }

    pub fn read_u32(&self, address: u64) -> Result<u32> {
        self.read(address).map(u32::from_ne_bytes)
    }

    pub fn read_u64(&self, address: u64) -> Result<u64> {
        self.read(address).map(u64::from_ne_bytes)
    }

    pub fn read_path(&self, address: u64) -> Result<Vec<u8>> {
        for size in [256, LONGEST_PATH] {
            let mut bytes = vec![0; size];
            // The read stops short at the end of what is mapped.
            let read = self.file.read_at(&mut bytes, address).map_err(|_| Errno::EFAULT)?;
            if let Some(end) = bytes[..read].iter().position(|byte| *byte == 0) {
                bytes.truncate(end);
                return Ok(bytes);
            }
        }
        Err(Errno::ENAMETOOLONG)
    }

    /// No time at all, at the address 0, is [`NEVER`].
    pub fn read_time(&self, address: u64, unit: Unit) -> Result<Nanos> {
        if address == 0 {
            return Ok(NEVER);
        }
        let both = u128::from_le_bytes(self.read(address)?);
        let (seconds, fraction) = (both as i64, ((both >> 64) as i64).saturating_mul(unit as i64));
        if seconds < 0 || fraction < 0 {
            return Err(Errno::EINVAL);
        }
        Ok(seconds.saturating_mul(SECOND).saturating_add(fraction))
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, address).map_err(|_| Errno::EFAULT)
    }

    /// Writes times one after the other, unless the address is 0.
    pub fn write_times(&self, address: u64, unit: Unit, times: &[Nanos]) -> Result<()> {
        if address == 0 { Ok(()) } else { self.write(address, &unit.encode(times)) }
    }

    /// Puts the value of a call's argument number `index` where the program keeps nothing of its
    /// own, followed by a zero. It lasts until the next call.
    pub fn lend(&self, index: usize, bytes: &[u8]) -> Result<u64> {
        if bytes.len() >= LONGEST_PATH {
            return Err(Errno::ENAMETOOLONG);
        }
        let address = self.mapping + PART_BYTES + ((index + 1) * LONGEST_PATH) as u64;
        self.write(address, &[bytes, &[0]].concat()).map(|()| address)
    }
}
