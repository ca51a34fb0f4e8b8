//! Keeps a simulated run off the real network, where a real cluster may be listening.

use std::{
    cell::RefCell,
    ffi::{CStr, c_char, c_int, c_void},
    net::{Ipv6Addr, SocketAddr},
};

use libc::{addrinfo, sockaddr, sockaddr_in, sockaddr_in6, socklen_t};

use super::Original;
use crate::OnConnect;

thread_local! {
    static ON_CONNECT: RefCell<Option<OnConnect>> = const { RefCell::new(None) };
}

pub(crate) fn refuse(on_connect: OnConnect) {
    ON_CONNECT.set(Some(on_connect));
}

pub(super) fn on_connect() -> Option<OnConnect> {
    ON_CONNECT.try_with(|slot| slot.borrow().clone()).ok().flatten()
}

/// # Safety
/// `address` must be null or readable for `length` bytes.
pub(super) unsafe fn ip_address(address: *const sockaddr, length: socklen_t) -> Option<SocketAddr> {
    let length = length as usize;
    if address.is_null() || length < size_of::<sockaddr_in>() {
        return None;
    }
    // SAFETY: each read follows a check of the length.
    unsafe {
        let v4 = address.cast::<sockaddr_in>().read_unaligned();
        match c_int::from(v4.sin_family) {
            libc::AF_INET => {
                Some((v4.sin_addr.s_addr.to_ne_bytes(), u16::from_be(v4.sin_port)).into())
            }
            libc::AF_INET6 if length >= size_of::<sockaddr_in6>() => {
                let v6 = address.cast::<sockaddr_in6>().read_unaligned();
                Some((Ipv6Addr::from(v6.sin6_addr.s6_addr), u16::from_be(v6.sin6_port)).into())
            }
            _ => None,
        }
    }
}

/// # Safety
/// As connect(2).
#[unsafe(no_mangle)]
unsafe extern "C" fn connect(socket: c_int, address: *const sockaddr, length: socklen_t) -> c_int {
    type Signature = unsafe extern "C" fn(c_int, *const sockaddr, socklen_t) -> c_int;
    static ORIGINAL: Original = Original::named(c"connect");
    // SAFETY: that is the function's signature, and the caller vouches for the arguments.
    unsafe {
        if let Some(report) = on_connect()
            && let Some(target) = ip_address(address, length)
        {
            report(&target.to_string());
            *libc::__errno_location() = libc::ENETUNREACH;
            return -1;
        }
        match ORIGINAL.address() {
            Some(real) => {
                std::mem::transmute::<*mut c_void, Signature>(real)(socket, address, length)
            }
            None => libc::syscall(libc::SYS_connect, socket, address, length) as c_int,
        }
    }
}

/// Left out of static executables, where nothing could be passed on to.
///
/// # Safety
/// As getaddrinfo(3).
#[cfg(not(target_feature = "crt-static"))]
#[unsafe(no_mangle)]
unsafe extern "C" fn getaddrinfo(
    host: *const c_char,
    service: *const c_char,
    hints: *const addrinfo,
    found: *mut *mut addrinfo,
) -> c_int {
    type Signature = unsafe extern "C" fn(
        *const c_char,
        *const c_char,
        *const addrinfo,
        *mut *mut addrinfo,
    ) -> c_int;
    static ORIGINAL: Original = Original::named(c"getaddrinfo");
    // SAFETY: that is the function's signature, and the caller vouches for the arguments.
    unsafe {
        if let Some(report) = on_connect()
            && !host.is_null()
            && CStr::from_ptr(host) != c"localhost"
        {
            report(&CStr::from_ptr(host).to_string_lossy());
            return libc::EAI_FAIL;
        }
        ORIGINAL.address().map_or(libc::EAI_FAIL, |real| {
            std::mem::transmute::<*mut c_void, Signature>(real)(host, service, hints, found)
        })
    }
}
