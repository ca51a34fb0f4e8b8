//! All of this crate's `unsafe`.

use std::{
    ffi::{CStr, CString, c_char, c_int},
    fs::File,
    num::NonZero,
    os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
    ptr::{self, NonNull},
    sync::atomic::AtomicI64,
};

use nix::{
    Result,
    errno::Errno,
    sys::{
        mman::{MapFlags, ProtFlags, mmap, munmap},
        signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction},
    },
    unistd::{ForkResult, Pid, fork},
};
use seccompiler::BpfProgramRef;

/// The exit code of a child whose filter was refused. Any other before its exec is an `errno`.
pub const FILTER_REFUSED: c_int = 255;

/// A process to be.
pub struct Child<'a> {
    pub executable: &'a CStr,
    pub arguments: &'a [CString],
    pub environment: &'a [CString],
    pub folder: Option<&'a CStr>,
    pub streams: [BorrowedFd<'a>; 3],
    /// The two ends of a pipe. The child goes on when it has read a byte, and ends if none comes.
    pub gate: [BorrowedFd<'a>; 2],
    pub filter: BpfProgramRef<'a>,
}

impl Child<'_> {
    pub fn fork(&self) -> Result<Pid> {
        let pointers = |list: &[CString]| -> Vec<*const c_char> {
            list.iter().map(|it| it.as_ptr()).chain([ptr::null()]).collect()
        };
        let (arguments, environment) = (pointers(self.arguments), pointers(self.environment));
        let no_signals = SigSet::empty();
        // SAFETY: the child neither allocates nor locks. It makes system calls on what was prepared above.
        unsafe {
            if let ForkResult::Parent { child } = fork()? {
                return Ok(child);
            }
            libc::close(self.gate[1].as_raw_fd());
            if libc::read(self.gate[0].as_raw_fd(), [0_u8].as_mut_ptr().cast(), 1) != 1 {
                libc::_exit(libc::EPIPE);
            }
            libc::setsid();
            // An exec keeps a signal ignored, as SIGPIPE is by Rust and SIGINT in a background job.
            (1..32).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
            let is_ready = no_signals.thread_set_mask().is_ok()
                && (0..).zip(self.streams).all(|(to, from)| libc::dup2(from.as_raw_fd(), to) >= 0)
                && self.folder.is_none_or(|folder| libc::chdir(folder.as_ptr()) == 0);
            if is_ready {
                if seccompiler::apply_filter(self.filter).is_err() {
                    libc::_exit(FILTER_REFUSED);
                }
                libc::execve(self.executable.as_ptr(), arguments.as_ptr(), environment.as_ptr());
            }
            libc::_exit(Errno::last_raw())
        }
    }
}

/// The next stop or end of a thread that this thread traces, as a raw status: nix's form has no
/// real-time signals.
pub fn wait(flags: c_int) -> Result<Option<(Pid, c_int)>> {
    let mut status = 0;
    // SAFETY: `status` is writable.
    let id =
        unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL | libc::__WNOTHREAD | flags) };
    Ok((Errno::result(id)? > 0).then(|| (Pid::from_raw(id), status)))
}

/// Lets a stopped thread go on with `signal`, which is 0 for none.
pub fn resume(thread: Pid, stops_at_calls: bool, signal: c_int) -> Result<()> {
    let request = if stops_at_calls { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT };
    // SAFETY: these requests take no pointer.
    Errno::result(unsafe { libc::ptrace(request, thread.as_raw(), 0_usize, signal as usize) })
        .map(drop)
}

/// Gives a stopped thread another mask of blocked signals, and returns the one that it had.
pub fn swap_signal_mask(thread: Pid, mask: u64) -> Result<u64> {
    let (id, mut old) = (thread.as_raw(), 0_u64);
    // SAFETY: each pointer is to the eight bytes that the request is told of.
    unsafe {
        Errno::result(libc::ptrace(libc::PTRACE_GETSIGMASK, id, 8_usize, &raw mut old))?;
        Errno::result(libc::ptrace(libc::PTRACE_SETSIGMASK, id, 8_usize, &raw const mask))?;
    }
    Ok(old)
}

/// On arm64 the number of the call in progress is not among the registers.
#[cfg(target_arch = "aarch64")]
pub fn set_call_number(thread: Pid, mut number: c_int) -> Result<()> {
    const NT_ARM_SYSTEM_CALL: usize = 0x404;
    let span = libc::iovec { iov_base: (&raw mut number).cast(), iov_len: size_of::<c_int>() };
    // SAFETY: `span` describes `number`, which outlives the call.
    Errno::result(unsafe {
        libc::ptrace(libc::PTRACE_SETREGSET, thread.as_raw(), NT_ARM_SYSTEM_CALL, &raw const span)
    })
    .map(drop)
}

/// Sends a signal with these bytes of a `siginfo_t`, to a process or to one of its threads.
pub fn queue_signal(
    process: Pid,
    thread: Option<Pid>,
    signal: c_int,
    info: &[u8; 128],
) -> Result<()> {
    let (process, info) = (process.as_raw(), info.as_ptr());
    // SAFETY: the kernel reads no more than the 128 bytes of a `siginfo_t`.
    Errno::result(unsafe {
        match thread {
            Some(it) => {
                libc::syscall(libc::SYS_rt_tgsigqueueinfo, process, it.as_raw(), signal, info)
            }
            None => libc::syscall(libc::SYS_rt_sigqueueinfo, process, signal, info),
        }
    })
    .map(drop)
}

pub fn open_process(process: Pid) -> Result<OwnedFd> {
    // SAFETY: the call takes no pointer, and returns a new descriptor.
    unsafe {
        let handle = Errno::result(libc::syscall(libc::SYS_pidfd_open, process.as_raw(), 0))?;
        Ok(OwnedFd::from_raw_fd(handle as c_int))
    }
}

/// A descriptor of our own for a file of the process with this `handle`.
pub fn share_file(handle: BorrowedFd<'_>, descriptor: c_int) -> Result<OwnedFd> {
    // SAFETY: the call takes no pointer, and returns a new descriptor.
    unsafe {
        let own = libc::syscall(libc::SYS_pidfd_getfd, handle.as_raw_fd(), descriptor, 0);
        Ok(OwnedFd::from_raw_fd(Errno::result(own)? as c_int))
    }
}

/// Makes `signal` interrupt the call of the thread that gets it, and do nothing else.
pub fn only_interrupt_on(signal: Signal) -> Result<()> {
    extern "C" fn nothing(_: c_int) {}
    let action = SigAction::new(SigHandler::Handler(nothing), SaFlags::empty(), SigSet::empty());
    // SAFETY: the handler does nothing.
    unsafe { sigaction(signal, &action) }.map(drop)
}

/// A number that lies in a file, which other processes map too.
pub struct SharedNumber(NonNull<AtomicI64>);

impl SharedNumber {
    const BYTES: NonZero<usize> = NonZero::new(size_of::<AtomicI64>()).unwrap();

    /// `offset` is a multiple of the page size, and the number lies within `file`.
    pub fn map(file: &File, offset: i64) -> Result<Self> {
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let start = unsafe { mmap(None, Self::BYTES, access, MapFlags::MAP_SHARED, file, offset) }?;
        Ok(Self(start.cast()))
    }

    pub fn get(&self) -> &AtomicI64 {
        // SAFETY: it is mapped and aligned until `self` is dropped, and any bytes are a number.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for SharedNumber {
    fn drop(&mut self) {
        // SAFETY: this is the mapping from `map`, and no reference to it is left.
        let _ = unsafe { munmap(self.0.cast(), Self::BYTES.get()) };
    }
}
