//! Keeps a simulated run off the real network, where a real cluster may be listening.

use std::{
    cell::RefCell,
    ffi::{CStr, c_char, c_int, c_void},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use libc::{addrinfo, sockaddr, sockaddr_in, sockaddr_in6, socklen_t};
use socket2::SockAddr;

use super::{Original, connections, ports, socket::Socket};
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

/// What becomes of a connection from a thread that has no network.
enum Route {
    To(SocketAddr, Socket),
    /// The port is the test's own, but it does not listen there.
    Closed,
    Forbidden,
}

fn route(socket: Option<Socket>, target: SocketAddr, run: &OnConnect) -> Route {
    if !socket.is_some_and(Socket::is_tcp) || !is_loopback(target) {
        return Route::Forbidden;
    }
    if let Some((address, listener)) = ports::listener_for(target, run) {
        return Route::To(address, listener);
    }
    // A client tries both addresses of `localhost`, and a test may stop its mock.
    let is_own = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()]
        .into_iter()
        .any(|ip| ports::listener_for((ip, target.port()).into(), run).is_some());
    match is_own || connections::has_reached_port(target.port()) {
        true => Route::Closed,
        false => Route::Forbidden,
    }
}

/// A connection to the unspecified address goes to loopback too.
fn is_loopback(target: SocketAddr) -> bool {
    let ip = target.ip().to_canonical();
    ip.is_loopback() || ip.is_unspecified()
}

/// # Safety
/// As connect(2).
#[unsafe(no_mangle)]
unsafe extern "C" fn connect(fd: c_int, address: *const sockaddr, length: socklen_t) -> c_int {
    let run = on_connect();
    // SAFETY: the caller vouches for the arguments.
    let target = unsafe { ip_address(address, length) };
    let Some(target) = target.filter(|_| run.is_some() || connections::are_followed()) else {
        // SAFETY: the caller's arguments, unchanged.
        return unsafe { real_connect(fd, address, length) };
    };
    let socket = Socket::at(fd);
    let (destination, listener) = match run.as_ref().map(|run| (route(socket, target, run), run)) {
        None => (target, is_loopback(target).then(|| Socket::listening_at(target)).flatten()),
        Some((Route::To(destination, listener), _)) => (destination, Some(listener)),
        Some((Route::Closed, _)) => return fail_with(libc::ECONNREFUSED),
        Some((Route::Forbidden, report)) => {
            report(&target.to_string());
            return fail_with(libc::ENETUNREACH);
        }
    };
    if let Some(socket) = socket.filter(|socket| socket.is_tcp()) {
        connections::opening(socket, target, listener);
    }
    let moved = (destination != target).then(|| SockAddr::from(destination));
    let (address, length) =
        moved.as_ref().map_or((address, length), |moved| (moved.as_ptr().cast(), moved.len()));
    // SAFETY: the address is the caller's, or `moved`, which outlives the call.
    unsafe { real_connect(fd, address, length) }
}

fn fail_with(error: c_int) -> c_int {
    // SAFETY: each thread has an errno that it may write.
    unsafe { *libc::__errno_location() = error };
    -1
}

unsafe fn real_connect(socket: c_int, address: *const sockaddr, length: socklen_t) -> c_int {
    type Signature = unsafe extern "C" fn(c_int, *const sockaddr, socklen_t) -> c_int;
    static ORIGINAL: Original = Original::named(c"connect");
    // SAFETY: that is the function's signature, and the caller vouches for the arguments.
    unsafe {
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
