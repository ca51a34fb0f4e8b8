//! Keeps a run and its programs on one processor.
//!
//! A program then sizes its pools alike on every machine, and to hand over between two threads
//! wakes no other processor.

use std::{
    cell::RefCell,
    sync::{Arc, Weak},
};

use nix::{
    sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity},
    unistd::{Pid, getpid},
};
use parking_lot::Mutex;

/// The processor of a thread whose programs run. It is in use for as long as this lives.
pub struct Processor(usize);

static IN_USE: Mutex<Vec<Weak<Processor>>> = Mutex::new(Vec::new());

thread_local! {
    static OWN: RefCell<Weak<Processor>> = const { RefCell::new(Weak::new()) };
}

/// Pins this thread, and all that it starts, to the processor that the fewest others use.
pub fn pin_this_thread() -> nix::Result<Arc<Processor>> {
    if let Some(own) = OWN.with_borrow(Weak::upgrade) {
        return Ok(own);
    }
    let (allowed, current) = (sched_getaffinity(getpid())?, sched_getcpu()?);
    let mut in_use = IN_USE.lock();
    in_use.retain(|it| it.strong_count() > 0);
    let users = |index| in_use.iter().filter_map(Weak::upgrade).filter(|it| it.0 == index).count();
    let choices = (0..CpuSet::count()).filter(|index| allowed.is_set(*index) == Ok(true));
    // Only the kernel knows what other processes do, so among equals its choice stands.
    let best = choices.min_by_key(|index| (users(*index), *index != current)).unwrap_or(current);
    let mut only = CpuSet::new();
    only.set(best)?;
    sched_setaffinity(Pid::from_raw(0), &only)?;
    let own = Arc::new(Processor(best));
    in_use.push(Arc::downgrade(&own));
    OWN.set(Arc::downgrade(&own));
    Ok(own)
}
