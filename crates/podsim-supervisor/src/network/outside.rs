//! Connections to the real network, for a program that may have them.
//!
//! Their answers take real time. While one is expected, the clock must not outrun the wall clock.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use nix::{errno::Errno, unistd::Pid};

use crate::{
    calls::{Call, Next},
    procfs::{self, Inode},
    tracer::Cut,
};

/// How long an answer is expected after something was sent,
const FIRST_BYTE: Duration = Duration::from_secs(10);
/// and more of it after a part has come.
const NEXT_BYTE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Outside {
    sockets: BTreeMap<Inode, Socket>,
    has_been_used: bool,
}

struct Socket {
    process: Pid,
    descriptor: u64,
    expects_until: Instant,
}

impl Outside {
    /// Takes in a call that sends, and returns whether it is the first use of the network.
    pub fn note_sending(&mut self, call: &Call<'_>, names_an_ip_address: bool) -> bool {
        let is_known = |inode: &Inode| names_an_ip_address || self.sockets.contains_key(inode);
        let Some(inode) = call.inode().ok().filter(is_known) else { return false };
        let (process, descriptor) = (call.process, call.arguments[0]);
        let expects_until = Instant::now() + FIRST_BYTE;
        self.sockets.insert(inode, Socket { process, descriptor, expects_until });
        !std::mem::replace(&mut self.has_been_used, true)
    }

    pub fn note_receipt(&mut self, call: &Call<'_>) {
        if !self.sockets.is_empty()
            && let Some(socket) = call.inode().ok().and_then(|inode| self.sockets.get_mut(&inode))
        {
            socket.expects_until = Instant::now() + NEXT_BYTE;
        }
    }

    /// Whether something may arrive at any time.
    pub fn is_connected(&self) -> bool {
        !self.sockets.is_empty()
    }

    pub fn expects_an_answer(&mut self) -> bool {
        self.sockets.retain(|inode, it| procfs::inode(it.process, it.descriptor) == Some(*inode));
        self.sockets.values().any(|socket| socket.expects_until > Instant::now())
    }
}

/// Puts a real TCP socket in the place of the one that is about to connect, and has it connect anew.
pub fn make_real(call: &mut Call<'_>, is_v6: bool) -> Result<Next, Cut> {
    let descriptor = call.arguments[0];
    let flags = procfs::file_flags(call.thread, descriptor).ok_or(Errno::EBADF)?;
    let family = if is_v6 { libc::AF_INET6 } else { libc::AF_INET };
    let kind = libc::SOCK_STREAM | (flags & libc::O_NONBLOCK);
    let real = call.make(libc::SYS_socket, &[family as u64, kind as u64])?;
    call.make(libc::SYS_dup3, &[real, descriptor, (flags & libc::O_CLOEXEC) as u64])?;
    call.make(libc::SYS_close, &[real])?;
    call.restart().map(|()| Next::Proceed)
}
