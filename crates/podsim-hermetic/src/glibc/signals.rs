//! Keeps Ctrl-C working after a run.
//!
//! `Controller::shutdown_on_signal` has tokio catch SIGINT and SIGTERM for the life of the process,
//! which could then no longer be interrupted. A run that finds them at their default leaves them so.

use std::{cell::Cell, ffi::c_int, mem::MaybeUninit};

const SIGNALS: [c_int; 2] = [libc::SIGINT, libc::SIGTERM];

thread_local! {
    static WERE_DEFAULT: Cell<[bool; 2]> = const { Cell::new([false; 2]) };
}

pub(super) fn remember() {
    WERE_DEFAULT.set(SIGNALS.map(is_default));
}

pub(super) fn restore() {
    for (signal, was_default) in SIGNALS.into_iter().zip(WERE_DEFAULT.take()) {
        if was_default && !is_default(signal) {
            // SAFETY: the default action runs no code of ours.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
    }
}

fn is_default(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action this only fills in `action`, for which all zeroes are valid too.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr()) == 0
            && action.assume_init().sa_sigaction == libc::SIG_DFL
    }
}
