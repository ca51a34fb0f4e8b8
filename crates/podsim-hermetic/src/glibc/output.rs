//! Takes what a thread, and those that it starts, write to standard output and standard error.

use std::{
    cell::{Cell, RefCell},
    ffi::{c_int, c_void},
    mem::MaybeUninit,
    ptr,
};

use libc::{size_t, ssize_t};

use crate::OnLine;

/// Text without a line break counts as a line once it is this long.
const LONGEST_LINE: usize = 1 << 20;

struct Diversion {
    on_line: OnLine,
    /// `eprintln!` writes a line in many pieces.
    unfinished: Vec<u8>,
}

thread_local! {
    /// It has no destructor, so any thread may read it, also in a signal handler.
    static IS_DIVERTED: Cell<bool> = const { Cell::new(false) };
    static DIVERSION: RefCell<Option<Diversion>> = const { RefCell::new(None) };
}

pub(crate) fn divert(on_line: OnLine) {
    DIVERSION.set(Some(Diversion { on_line, unfinished: Vec::new() }));
    IS_DIVERTED.set(true);
}

/// What a thread that this one starts has to be diverted to.
pub(super) fn bequest() -> Option<OnLine> {
    with_diversion(|diversion| diversion.on_line.clone())
}

fn with_diversion<T>(act: impl FnOnce(&mut Diversion) -> T) -> Option<T> {
    IS_DIVERTED.get().then_some(())?;
    DIVERSION.try_with(|it| it.try_borrow_mut().ok()?.as_mut().map(act)).ok().flatten()
}

impl Diversion {
    /// Says whether anybody still listens.
    fn take(&mut self, bytes: &[u8]) -> bool {
        let Some(on_line) = self.on_line.upgrade() else { return false };
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend(piece);
            if piece.ends_with(b"\n") || self.unfinished.len() >= LONGEST_LINE {
                on_line(String::from_utf8_lossy(&self.unfinished).trim_end().to_owned());
                self.unfinished.clear();
            }
        }
        true
    }
}

/// The message of a stack overflow, or of a panic that aborts, would die with the process.
fn may_be_last_words() -> bool {
    let mut stack = MaybeUninit::<libc::stack_t>::zeroed();
    // SAFETY: this only reads the thread's signal stack, and zeros are a valid `stack_t`.
    let flags = unsafe {
        libc::sigaltstack(ptr::null(), stack.as_mut_ptr());
        stack.assume_init().ss_flags
    };
    flags & libc::SS_ONSTACK != 0 || std::thread::panicking()
}

/// # Safety
/// As write(2).
#[unsafe(no_mangle)]
unsafe extern "C" fn write(fd: c_int, bytes: *const c_void, size: size_t) -> ssize_t {
    let is_ours = IS_DIVERTED.get()
        && size > 0
        && (fd == libc::STDOUT_FILENO || fd == libc::STDERR_FILENO && !may_be_last_words());
    // SAFETY: the caller vouches for `size` bytes at that address.
    unsafe {
        let take = |it: &mut Diversion| it.take(std::slice::from_raw_parts(bytes.cast(), size));
        if is_ours && with_diversion(take) == Some(true) {
            return size as ssize_t;
        }
        libc::syscall(libc::SYS_write, fd, bytes, size) as ssize_t
    }
}

/// Calls `act` on a thread that std has not started, and so has told nothing of this one.
pub(crate) fn on_a_bare_thread<T: Send>(act: impl FnOnce() -> T + Send) -> T {
    type Task<'a> = &'a mut (dyn FnMut() + Send);

    extern "C" fn start(task: *mut c_void) -> *mut c_void {
        // SAFETY: this is the task from below, which is not touched until this thread has ended.
        unsafe { (*task.cast::<Task<'_>>())() };
        ptr::null_mut()
    }

    let (mut act, mut result) = (Some(act), None);
    let mut task: Task<'_> = &mut || result = act.take().map(|act| act());
    let mut thread = MaybeUninit::uninit();
    // SAFETY: the thread is joined before the task goes out of scope.
    unsafe {
        let task = (&raw mut task).cast();
        if libc::pthread_create(thread.as_mut_ptr(), ptr::null(), start, task) == 0 {
            libc::pthread_join(thread.assume_init(), ptr::null_mut());
        }
    }
    // If no thread could start, the call is made here.
    act.map(|act| act()).or(result).expect("a call that was taken has its result")
}
