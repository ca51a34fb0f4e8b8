//! Sees the process exit.

/// Calls `handler` on the thread that makes the process exit, before it does.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a function, so it lives for as long as the process.
    unsafe { libc::atexit(handler) };
}

/// Ends the process, even while another thread is in the middle of doing so.
pub fn exit_at_once(code: i32) -> ! {
    // SAFETY: it runs no code of ours, and does not return.
    unsafe { libc::_exit(code) }
}
