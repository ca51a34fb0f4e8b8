//! A socket that other code owns, and may close at any time.

use std::{
    ffi::c_int,
    io,
    mem::MaybeUninit,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    os::fd::{AsRawFd, BorrowedFd, RawFd},
    time::Duration,
};

use socket2::{Protocol, SockRef};

/// The inode tells it from a later file with its descriptor.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Socket {
    pub fd: RawFd,
    inode: libc::ino_t,
}

impl Socket {
    pub fn at(fd: RawFd) -> Option<Self> {
        let mut status = MaybeUninit::<libc::stat>::zeroed();
        // SAFETY: this only fills in `status`, for which all zeroes are valid too.
        let status =
            unsafe { (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
        let is_socket = status.st_mode & libc::S_IFMT == libc::S_IFSOCK;
        is_socket.then_some(Self { fd, inode: status.st_ino })
    }

    /// The socket of this process that gets a connection to `target`, which is on loopback.
    pub fn listening_at(target: SocketAddr) -> Option<Self> {
        std::fs::read_dir("/proc/self/fd")
            .ok()?
            .filter_map(|entry| Self::at(entry.ok()?.file_name().to_str()?.parse().ok()?))
            .find(|socket| socket.listens_at(target) && socket.is_open())
    }

    pub fn is_open(self) -> bool {
        Self::at(self.fd) == Some(self)
    }

    /// Its owner still holds the descriptor, which gets /dev/null in its place.
    pub fn close(self) {
        if self.is_open()
            && let Ok(null) = std::fs::File::open("/dev/null")
        {
            // SAFETY: both descriptors are open, and stay so.
            unsafe { libc::dup3(null.as_raw_fd(), self.fd, libc::O_CLOEXEC) };
        }
    }

    fn with<T>(self, call: impl FnOnce(SockRef<'_>) -> io::Result<T>) -> Option<T> {
        // SAFETY: `fstat` took the number, so it is not -1. If it is closed by now, the call fails.
        let fd = unsafe { BorrowedFd::borrow_raw(self.fd) };
        call(SockRef::from(&fd)).ok()
    }

    pub fn is_tcp(self) -> bool {
        self.with(|socket| socket.protocol()) == Some(Some(Protocol::TCP))
    }

    pub fn is_listener(self) -> bool {
        self.with(|socket| socket.is_listener()) == Some(true)
    }

    pub fn listens_at(self, target: SocketAddr) -> bool {
        let Some(own) = self.local_address().filter(|own| own.port() == target.port()) else {
            return false;
        };
        let wanted = match target.ip().to_canonical() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            ip => ip,
        };
        let has_address = match own.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => wanted.is_ipv4(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => {
                wanted.is_ipv6() || self.with(|socket| socket.only_v6()) == Some(false)
            }
            ip => ip == wanted,
        };
        has_address && self.is_listener() && self.is_tcp()
    }

    pub fn local_address(self) -> Option<SocketAddr> {
        self.with(|socket| socket.local_addr())?.as_socket().map(canonical)
    }

    /// `None` until it is connected.
    pub fn peer_address(self) -> Option<SocketAddr> {
        self.with(|socket| socket.peer_addr())?.as_socket().map(canonical)
    }

    /// Keeps small writes, its own and its peer's next, from waiting 40 ms for an acknowledgement.
    pub fn hurry(self) {
        self.with(|socket| socket.set_tcp_nodelay(true).and(socket.set_tcp_quickack(true)));
    }

    /// Whether some of what was written is on its way to `to`, which has nothing to read meanwhile.
    pub fn is_sending_to(self, to: Self) -> bool {
        let has_unacknowledged_bytes = || self.queue_length(libc::TIOCOUTQ) > 0;
        if !has_unacknowledged_bytes() || !to.is_open() || to.is_readable() {
            return false;
        }
        to.hurry();
        has_unacknowledged_bytes()
    }

    /// Whether a read would find bytes, their end or an error. If so, epoll has heard of it.
    pub fn is_readable(self) -> bool {
        let is_readable = await_readable(&[self], Duration::ZERO);
        if is_readable {
            // `poll` sees bytes that another core is still delivering. This call waits for the
            // socket's lock, which that core holds until it has told epoll.
            self.queue_length(libc::FIONREAD);
        }
        is_readable
    }

    fn queue_length(self, queue: libc::Ioctl) -> c_int {
        let mut length: c_int = 0;
        // SAFETY: the requests for the two queues only fill in an int.
        unsafe { libc::ioctl(self.fd, queue, &raw mut length) };
        length
    }
}

fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// Whether any of `sockets` became readable in time.
pub(super) fn await_readable(sockets: &[Socket], timeout: Duration) -> bool {
    let entry = |socket: &Socket| libc::pollfd { fd: socket.fd, events: libc::POLLIN, revents: 0 };
    let mut entries: Vec<_> = sockets.iter().map(entry).collect();
    // SAFETY: that many entries are writable.
    unsafe { libc::poll(entries.as_mut_ptr(), entries.len() as _, timeout.as_millis() as _) > 0 }
}
