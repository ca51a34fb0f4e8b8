//! Shows [`connections`] what a sealed thread sends and receives, and which sockets its runtimes serve.
//!
//! These are the calls that std and tokio make. Each goes through unchanged, and `errno` is
//! touched only after a success.

use std::ffi::{c_int, c_void};

use libc::{epoll_event, iovec, msghdr, size_t, ssize_t};

use super::connections;

/// The bytes that a call with this result has moved.
///
/// # Safety
/// `parts` must be the `count` buffers of that call.
unsafe fn moved<'a>(
    parts: *const iovec,
    count: usize,
    result: ssize_t,
) -> impl Iterator<Item = &'a [u8]> {
    let mut left = usize::try_from(result).unwrap_or(0);
    (0..if left == 0 { 0 } else { count }).filter_map(move |index| {
        // SAFETY: the kernel has just read these buffers, and moved this much of them.
        unsafe {
            let part = parts.add(index).read();
            let length = part.iov_len.min(left);
            left -= length;
            (length > 0).then(|| std::slice::from_raw_parts(part.iov_base.cast(), length))
        }
    })
}

/// # Safety
/// As send(2).
#[unsafe(no_mangle)]
unsafe extern "C" fn send(fd: c_int, bytes: *const c_void, size: size_t, flags: c_int) -> ssize_t {
    let part = iovec { iov_base: bytes.cast_mut(), iov_len: size };
    // SAFETY: the caller's arguments. Without an address the two functions are the same.
    unsafe {
        let result = libc::sendto(fd, bytes, size, flags, std::ptr::null(), 0);
        connections::sent(fd, moved(&raw const part, 1, result));
        result
    }
}

/// # Safety
/// As writev(2).
#[unsafe(no_mangle)]
unsafe extern "C" fn writev(fd: c_int, parts: *const iovec, count: c_int) -> ssize_t {
    // SAFETY: the caller's arguments, unchanged.
    unsafe {
        let result = libc::syscall(libc::SYS_writev, fd, parts, count as isize) as ssize_t;
        connections::sent(fd, moved(parts, count as usize, result));
        result
    }
}

/// # Safety
/// As sendmsg(2).
#[unsafe(no_mangle)]
unsafe extern "C" fn sendmsg(fd: c_int, message: *const msghdr, flags: c_int) -> ssize_t {
    // SAFETY: the caller's arguments, unchanged. The message is read only if the kernel could.
    unsafe {
        let result = libc::syscall(libc::SYS_sendmsg, fd, message, flags) as ssize_t;
        if result > 0 {
            connections::sent(fd, moved((*message).msg_iov, (*message).msg_iovlen, result));
        }
        result
    }
}

/// # Safety
/// As recv(2).
#[unsafe(no_mangle)]
unsafe extern "C" fn recv(fd: c_int, bytes: *mut c_void, size: size_t, flags: c_int) -> ssize_t {
    let part = iovec { iov_base: bytes, iov_len: size };
    // SAFETY: the caller's arguments. Without an address the two functions are the same.
    unsafe {
        let result =
            libc::recvfrom(fd, bytes, size, flags, std::ptr::null_mut(), std::ptr::null_mut());
        // A peek leaves the bytes to be read again, and TCP's `MSG_TRUNC` fills nothing in.
        if flags & (libc::MSG_PEEK | libc::MSG_TRUNC) == 0 {
            moved(&raw const part, 1, result).for_each(|bytes| connections::received(fd, bytes));
        }
        result
    }
}

/// # Safety
/// As epoll_ctl(2).
#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_ctl(
    epoll: c_int,
    operation: c_int,
    fd: c_int,
    event: *mut epoll_event,
) -> c_int {
    // SAFETY: the caller's arguments, unchanged.
    let result = unsafe { libc::syscall(libc::SYS_epoll_ctl, epoll, operation, fd, event) };
    match (operation, result) {
        (libc::EPOLL_CTL_ADD, 0) => connections::served(fd),
        (libc::EPOLL_CTL_DEL, 0) => connections::no_longer_served(fd),
        _ => {}
    }
    result as c_int
}
