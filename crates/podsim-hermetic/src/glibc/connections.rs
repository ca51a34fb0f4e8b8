//! The TCP connections that a sealed thread has opened, and which of them time has to wait for.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    net::SocketAddr,
    os::fd::RawFd,
    time::Duration,
};

use super::{
    clock::real_time,
    socket::{Socket, await_readable},
};
use crate::answers::{Conversation, Patience};

/// The run's other sockets and its tasks are looked at this often while a peer is awaited.
const NAP: Duration = Duration::from_millis(1);

thread_local! {
    /// It has no destructor, so a signal handler that calls `send` can ask it on any thread.
    static IS_FOLLOWING: Cell<bool> = const { Cell::new(false) };
    static CONNECTIONS: RefCell<Option<Connections>> = const { RefCell::new(None) };
}

struct Connections {
    patience: Patience,
    open: BTreeMap<RawFd, Connection>,
    /// In the order of their first connections, which unlike a port is the same for each seed.
    peers: Vec<Peer>,
    /// The listeners that a runtime on this thread serves.
    listeners: Vec<Socket>,
}

struct Peer {
    address: SocketAddr,
    last_answer: Duration,
}

struct Connection {
    socket: Socket,
    peer: usize,
    far_end: FarEnd,
    conversation: Conversation,
}

#[derive(Clone, Copy)]
enum FarEnd {
    /// A listener of this process, on this thread or on another.
    Listener(Socket),
    /// A socket that a task of the run serves, on virtual time.
    InTheRun(Socket),
    Outside,
}

pub(crate) fn follow(patience: Patience) {
    let (open, peers, listeners) = Default::default();
    CONNECTIONS.set(Some(Connections { patience, open, peers, listeners }));
    IS_FOLLOWING.set(true);
}

pub(super) fn release() {
    IS_FOLLOWING.set(false);
    CONNECTIONS.set(None);
}

pub(super) fn are_followed() -> bool {
    IS_FOLLOWING.get()
}

fn with<T>(act: impl FnOnce(&mut Connections) -> T) -> Option<T> {
    if !are_followed() {
        return None;
    }
    // A signal handler may find them borrowed.
    CONNECTIONS.try_with(|all| all.try_borrow_mut().ok()?.as_mut().map(act)).ok().flatten()
}

pub(super) fn has_reached_port(port: u16) -> bool {
    with(|all| all.peers.iter().any(|peer| peer.address.port() == port)) == Some(true)
}

pub(super) fn opening(socket: Socket, address: SocketAddr, listener: Option<Socket>) {
    with(|all| {
        let peer = all.peers.iter().position(|peer| peer.address == address).unwrap_or_else(|| {
            all.peers.push(Peer { address, last_answer: Duration::ZERO });
            all.peers.len() - 1
        });
        socket.hurry();
        let far_end = listener.map_or(FarEnd::Outside, FarEnd::Listener);
        let conversation = Conversation::new(peer, all.patience.clone(), real_time());
        all.open.insert(socket.fd, Connection { socket, peer, far_end, conversation });
    });
}

pub(super) fn sent<'a>(fd: RawFd, parts: impl Iterator<Item = &'a [u8]>) {
    with(|all| {
        if let Some(connection) = all.open.get_mut(&fd) {
            for bytes in parts.take_while(|_| connection.socket.is_open()) {
                connection.conversation.sent(bytes, real_time());
            }
        }
    });
}

pub(super) fn received(fd: RawFd, bytes: &[u8]) {
    with(|all| {
        if let Some(connection) = all.open.get_mut(&fd).filter(|open| open.socket.is_open()) {
            connection.socket.hurry();
            connection.conversation.received(bytes, real_time());
            let last_answer = &mut all.peers[connection.peer].last_answer;
            *last_answer = connection.conversation.last_answer().max(*last_answer);
        }
    });
}

/// A runtime on this thread has begun to wait for `fd`.
pub(super) fn served(fd: RawFd) {
    with(|all| {
        let socket = Socket::at(fd).filter(|socket| socket.is_tcp())?;
        if socket.is_listener() {
            all.listeners.retain(|listener| listener.is_open());
            all.listeners.push(socket);
            return None;
        }
        let ends = (Some(socket.peer_address()?), socket.local_address());
        let is_near_end = |near: Socket| (near.local_address(), near.peer_address()) == ends;
        all.open.values_mut().find(|open| is_near_end(open.socket))?.far_end =
            FarEnd::InTheRun(socket);
        Some(())
    });
}

pub(super) fn no_longer_served(fd: RawFd) {
    with(|all| {
        all.listeners.retain(|listener| listener.fd != fd);
        for connection in all.open.values_mut() {
            if matches!(connection.far_end, FarEnd::InTheRun(far) if far.fd == fd) {
                connection.far_end = FarEnd::Outside;
            }
        }
    });
}

impl Connection {
    fn is_awaited(&mut self, listeners: &[Socket], peer: &Peer) -> bool {
        let (near, conversation) = (self.socket, &mut self.conversation);
        match self.far_end {
            FarEnd::Listener(listener) if listeners.contains(&listener) => false,
            // The kernel paces a large write in real time.
            FarEnd::InTheRun(far) => near.is_sending_to(far) || far.is_sending_to(near),
            FarEnd::Listener(_) | FarEnd::Outside => {
                if conversation.is_connecting() && near.peer_address().is_some() {
                    conversation.connected(real_time());
                }
                // With something to read, it is the run's move.
                let now = real_time();
                conversation.expects_more()
                    && !near.is_readable()
                    && conversation.keep_waiting(now, peer.last_answer)
            }
        }
    }
}

/// The connections of a thread on which more is about to come.
pub struct AwaitedPeers(Vec<Socket>);

impl AwaitedPeers {
    /// `None` if virtual time may pass. It gives up on peers that have been silent for too long.
    pub fn of_this_thread() -> Option<Self> {
        let awaited = with(|Connections { open, peers, listeners, .. }| {
            open.retain(|_, connection| connection.socket.is_open());
            let socket_if_awaited = |open: &mut Connection| {
                open.is_awaited(listeners, &peers[open.peer]).then_some(open.socket)
            };
            open.values_mut().filter_map(socket_if_awaited).collect::<Vec<_>>()
        });
        awaited.filter(|sockets| !sockets.is_empty()).map(Self)
    }

    /// Sleeps for a moment of real time, or until one of them has sent something.
    pub fn nap(&self) {
        await_readable(&self.0, NAP);
    }
}
