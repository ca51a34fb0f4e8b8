//! The ports on which a guest runtime listens.

use std::{
    cell::RefCell,
    ffi::c_int,
    io,
    mem::MaybeUninit,
    os::fd::{AsRawFd, RawFd},
    sync::{Arc, Mutex, PoisonError},
};

use libc::{sockaddr, sockaddr_in, sockaddr_storage, socklen_t};

use super::network::{ip_address, on_connect};

thread_local! {
    /// The ports of the guest whose turn it is.
    pub(super) static CURRENT: RefCell<Option<Ports>> = const { RefCell::new(None) };
}

/// Each socket that a guest has bound. The inode tells it from a later file with its descriptor.
#[derive(Clone, Default)]
pub(super) struct Ports(Arc<Mutex<Vec<(RawFd, libc::ino_t)>>>);

impl Ports {
    /// Closes the sockets. Their owners still hold the descriptors, which get /dev/null in their place.
    pub fn close(&self) {
        let sockets = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        for (socket, inode) in sockets {
            if inode_of(socket) == Some(inode)
                && let Ok(null) = std::fs::File::open("/dev/null")
            {
                // SAFETY: both descriptors are open, and stay so.
                unsafe { libc::dup3(null.as_raw_fd(), socket, libc::O_CLOEXEC) };
            }
        }
    }
}

fn inode_of(file: RawFd) -> Option<libc::ino_t> {
    let mut status = MaybeUninit::<libc::stat>::zeroed();
    // SAFETY: this only fills in `status`, for which all zeroes are valid too.
    unsafe { (libc::fstat(file, status.as_mut_ptr()) == 0).then(|| status.assume_init().st_ino) }
}

/// # Safety
/// As bind(2).
#[unsafe(no_mangle)]
unsafe extern "C" fn bind(socket: c_int, address: *const sockaddr, length: socklen_t) -> c_int {
    let ports = CURRENT.try_with(|ports| ports.borrow().clone()).ok().flatten();
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        let Some(Ports(sockets)) = ports.filter(|_| ip_address(address, length).is_some()) else {
            return real_bind(socket, address, length);
        };
        let entry = inode_of(socket).map(|inode| (socket, inode));
        sockets.lock().unwrap_or_else(PoisonError::into_inner).extend(entry);
        match on_connect() {
            Some(_) => bind_to_any_port_if_taken(socket, address, length),
            None => real_bind(socket, address, length),
        }
    }
}

/// Each pod has ports of its own, but all seeds and instances here share the machine's. A run
/// without network cannot connect to its port, so another port serves as well.
///
/// # Safety
/// `address` must be an IP address of `length` bytes.
unsafe fn bind_to_any_port_if_taken(
    socket: c_int,
    address: *const sockaddr,
    length: socklen_t,
) -> c_int {
    let (off, size): (c_int, _) = (0, size_of::<c_int>() as socklen_t);
    // SAFETY: the option is an int. The copy fits, and both families have their port in one place.
    unsafe {
        // With this option on, two seeds could both bind, and one would then fail to listen.
        libc::setsockopt(
            socket,
            libc::SOL_SOCKET,
            libc::SO_REUSEADDR,
            (&raw const off).cast(),
            size,
        );
        let result = real_bind(socket, address, length);
        if result == 0 || io::Error::last_os_error().kind() != io::ErrorKind::AddrInUse {
            return result;
        }
        let mut any = MaybeUninit::<sockaddr_storage>::zeroed();
        let bytes = (length as usize).min(size_of::<sockaddr_storage>());
        any.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(address.cast(), bytes);
        (*any.as_mut_ptr().cast::<sockaddr_in>()).sin_port = 0;
        real_bind(socket, any.as_ptr().cast(), length)
    }
}

unsafe fn real_bind(socket: c_int, address: *const sockaddr, length: socklen_t) -> c_int {
    // SAFETY: the caller vouches for the arguments.
    unsafe { libc::syscall(libc::SYS_bind, socket, address, length) as c_int }
}
