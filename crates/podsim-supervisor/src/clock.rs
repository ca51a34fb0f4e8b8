//! The program's clock. It lies in a file that each of its processes maps, after the vDSO.

use std::{
    fs::File,
    os::{fd::AsRawFd, unix::fs::FileExt},
    sync::atomic::Ordering::Relaxed,
    time::Duration,
};

use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::{Error, failed_to, kernel::SharedNumber, procfs, vdso};

/// A time on the monotonic clock, or a span, in nanoseconds.
pub type Nanos = i64;

pub const NEVER: Nanos = Nanos::MAX;
pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;
/// Each reading moves the clock, so that a loop on the clock ends.
pub const READING_TAKES: Nanos = 50;
/// The file has two parts of this size, which is the largest of a page: the vDSO, and what is
/// shared. That begins with the time, followed by what each of 16 kinds of clock adds to it.
pub const PART_BYTES: u64 = 1 << 16;
/// Programs subtract from the monotonic clock, and expect no less than zero.
const UPTIME_AT_ZERO: Nanos = 1000 * SECOND;

pub struct Clock {
    file: File,
    now: SharedNumber,
    /// What the date adds to the monotonic time.
    to_date: Nanos,
}

impl Clock {
    pub fn new(epoch: Duration) -> Result<Self, Error> {
        let failed = failed_to("make the program's clock");
        let file = memfd_create("podsim-clock", MFdFlags::MFD_CLOEXEC);
        let file = File::from(file.map_err(|cause| failed(cause.into()))?);
        file.set_len(2 * PART_BYTES).map_err(&failed)?;
        let now = SharedNumber::map(&file, PART_BYTES as i64).map_err(|it| failed(it.into()))?;
        let clock = Self { file, now, to_date: nanos(epoch) - UPTIME_AT_ZERO };
        let offsets: Vec<_> = (0..16).flat_map(|kind| clock.offset(kind).to_ne_bytes()).collect();
        clock.file.write_all_at(&vdso::image(PART_BYTES), 0).map_err(&failed)?;
        clock.file.write_all_at(&offsets, PART_BYTES + 8).map_err(&failed)?;
        Ok(clock)
    }

    /// The path by which the program opens the file.
    pub fn path(&self) -> String {
        procfs::own_file(self.file.as_raw_fd())
    }

    pub fn now(&self) -> Nanos {
        self.now.get().load(Relaxed)
    }

    /// Moves the clock on to the caller's time, unless readings have taken it further.
    pub fn catch_up(&self, callers: Duration) {
        self.now.get().fetch_max(nanos(callers).saturating_add(UPTIME_AT_ZERO), Relaxed);
    }

    /// A time as the caller's clock shows it.
    pub fn for_the_caller(time: Nanos) -> Option<Duration> {
        (time != NEVER).then(|| Duration::from_nanos((time - UPTIME_AT_ZERO).max(0) as u64))
    }

    /// What the program reads from the clock of this kind.
    pub fn read(&self, kind: i32) -> Nanos {
        self.now.get().fetch_add(READING_TAKES, Relaxed);
        self.now().saturating_add(self.offset(kind))
    }

    /// When a span ends, or with a `kind` of clock, when that clock shows `time`.
    pub fn resolve(&self, time: Nanos, kind: Option<i32>) -> Nanos {
        match kind {
            _ if time == NEVER => NEVER,
            Some(kind) => time.saturating_sub(self.offset(kind)),
            None => time.saturating_add(self.now()),
        }
    }

    /// When whoever waits for `time` wakes: on a whole millisecond, which is the resolution of the
    /// caller's timers. Timers that are close together then share one jump.
    pub fn deadline(&self, time: Nanos) -> Nanos {
        match time.checked_add(MILLISECOND - 1) {
            _ if time <= self.now() => self.now(),
            Some(late) => late / MILLISECOND * MILLISECOND,
            None => NEVER,
        }
    }

    pub fn after(&self, span: Nanos) -> Nanos {
        self.deadline(self.resolve(span, None))
    }

    pub fn left_until(&self, time: Nanos) -> Nanos {
        time.saturating_sub(self.now()).max(0)
    }

    fn offset(&self, kind: i32) -> Nanos {
        use libc::{CLOCK_REALTIME, CLOCK_REALTIME_ALARM, CLOCK_REALTIME_COARSE, CLOCK_TAI};
        match kind {
            CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_REALTIME_ALARM | CLOCK_TAI => {
                self.to_date
            }
            _ => 0,
        }
    }
}

fn nanos(time: Duration) -> Nanos {
    time.as_nanos().try_into().unwrap_or(NEVER)
}
