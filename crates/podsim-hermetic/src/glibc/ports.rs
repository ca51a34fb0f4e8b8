//! The ports on which a guest runtime listens.

use std::{
    cell::RefCell,
    ffi::c_int,
    io,
    mem::MaybeUninit,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use libc::{sockaddr, sockaddr_in, sockaddr_storage, socklen_t};

use super::{
    network::{ip_address, on_connect},
    socket::Socket,
};
use crate::OnConnect;

thread_local! {
    /// The ports of the guest whose turn it is.
    pub(super) static CURRENT: RefCell<Option<Ports>> = const { RefCell::new(None) };
}

/// Those of all runs without network.
static CLAIMS: Mutex<Vec<Claim>> = Mutex::new(Vec::new());

/// A port that a guest has asked for by its number. Its socket may have got another.
struct Claim {
    socket: Socket,
    port: u16,
    run: Weak<dyn Fn(&str) + Send + Sync>,
}

/// Each socket that a guest has bound.
#[derive(Clone, Default)]
pub(super) struct Ports(Arc<Mutex<Vec<Socket>>>);

impl Ports {
    pub fn close(&self) {
        std::mem::take(&mut *lock(&self.0)).into_iter().for_each(Socket::close);
    }
}

fn current() -> Option<Ports> {
    CURRENT.try_with(|ports| ports.borrow().clone()).ok().flatten()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The listener of this process that `run` means by `target`, and its true address.
///
/// A guest's own port comes first, wherever it was moved. The guests of other runs are out of reach.
pub(super) fn listener_for(target: SocketAddr, run: &OnConnect) -> Option<(SocketAddr, Socket)> {
    let holder = Socket::listening_at(target);
    let claims = lock(&CLAIMS);
    let is_of_this_run = |claim: &Claim| claim.run.ptr_eq(&Arc::downgrade(run));
    let is_of_another_run =
        |socket| claims.iter().any(|claim| claim.socket == socket && !is_of_this_run(claim));
    let mut claimed = claims
        .iter()
        .filter(|claim| claim.port == target.port() && is_of_this_run(claim))
        .filter_map(|&Claim { socket, .. }| {
            let address = SocketAddr::new(target.ip(), socket.local_address()?.port());
            (socket.is_open() && socket.listens_at(address)).then_some((address, socket))
        });
    let is_own = |socket| current().is_some_and(|ports| lock(&ports.0).contains(&socket));
    let own = claimed.clone().find(|&(_, socket)| is_own(socket));
    // A holder that has closed since the search may have lost its claim.
    let held = holder.filter(|&socket| socket.is_open() && !is_of_another_run(socket));
    own.or(held.map(|socket| (target, socket))).or_else(|| claimed.next())
}

/// # Safety
/// As bind(2).
#[unsafe(no_mangle)]
unsafe extern "C" fn bind(fd: c_int, address: *const sockaddr, length: socklen_t) -> c_int {
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        if let Some(ports) = current()
            && let Some(wanted) = ip_address(address, length)
            && let Some(socket) = Socket::at(fd)
        {
            lock(&ports.0).push(socket);
            if let Some(run) = on_connect() {
                claim(socket, wanted.port(), &run);
                return bind_to_any_port_if_taken(fd, address, length);
            }
        }
        real_bind(fd, address, length)
    }
}

fn claim(socket: Socket, port: u16, run: &OnConnect) {
    if port != 0 {
        let mut claims = lock(&CLAIMS);
        claims.retain(|claim| claim.socket.is_open());
        claims.push(Claim { socket, port, run: Arc::downgrade(run) });
    }
}

/// Each pod has ports of its own, but all seeds and instances here share the machine's. A run
/// without network connects through [`listener_for`], so another port serves as well.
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
