//! TCP sockets, which are Unix sockets that say they have IP addresses.
//!
//! Real TCP holds data back on real timers, during which the clock would jump to a timeout. It
//! also draws its ports at random, and shares them with the whole machine.

use std::{
    collections::BTreeMap,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{self, UnixListener},
    },
};

use nix::errno::Errno;

use super::{address, is_local};
use crate::{
    calls::{Call, Next, Waiting},
    clock::NEVER,
    procfs::{self, Inode},
    tracer::Cut,
};

const FIRST_FREE_PORT: u16 = 32768;
const FREE_PORTS: u16 = 20_000;
const SERVER: &str = "server";

pub struct Streams {
    id: u64,
    server_addresses: Vec<SocketAddr>,
    sockets: BTreeMap<Inode, Socket>,
    /// Where the program has listened, the latest last. It may have closed any of them.
    listeners: Vec<SocketAddr>,
    ports_given: u16,
}

#[derive(Clone, Copy, Default)]
struct Socket {
    is_v6: bool,
    own: Option<SocketAddr>,
    peer: Option<SocketAddr>,
}

impl Streams {
    pub fn new(id: u64, server_addresses: Vec<SocketAddr>) -> Self {
        Self {
            id,
            server_addresses,
            sockets: BTreeMap::new(),
            listeners: Vec::new(),
            ports_given: 0,
        }
    }

    pub fn listen(&self) -> io::Result<UnixListener> {
        UnixListener::bind_addr(&net::SocketAddr::from_abstract_name(self.name(&SERVER))?)
    }

    /// Whether the call is on one of these sockets.
    pub fn has(&self, call: &Call<'_>) -> bool {
        self.find(call).is_some()
    }

    pub fn create(&mut self, call: &mut Call<'_>) -> Result<Next, Cut> {
        if ![0, libc::IPPROTO_TCP].contains(&call.int(2)) {
            return Err(Errno::EPROTONOSUPPORT.into());
        }
        let descriptor = call.make(libc::SYS_socket, &[libc::AF_UNIX as u64, call.arguments[1]])?;
        let socket = Socket { is_v6: call.int(0) == libc::AF_INET6, ..Socket::default() };
        self.sockets.extend(procfs::inode(call.thread, descriptor).map(|inode| (inode, socket)));
        Ok(Next::Answer(descriptor.cast_signed()))
    }

    pub fn bind(&mut self, call: &mut Call<'_>) -> Result<Next, Cut> {
        let bytes = address::read(&call.memory, call.arguments[1], call.arguments[2])?;
        let mut own = address::decode(&bytes).ok_or(Errno::EAFNOSUPPORT)?;
        if own.port() == 0 {
            own.set_port(self.free_port());
        }
        if self.attempt_with_name(call, &own)? == Some(0) {
            self.sockets.entry(call.inode()?).or_default().own = Some(own);
        }
        Ok(Next::Proceed)
    }

    pub fn listen_for_the_program(&mut self, call: &mut Call<'_>) -> Result<Next, Cut> {
        let Some(socket) = self.find(call) else { return Ok(Next::Proceed) };
        let Some(own) = socket.own else { return self.bind_to_any_port(call, socket) };
        // The queue is as long as may be. A full one holds up the thread that connects, which may
        // be the one that accepts, whereas TCP would go on trying by itself.
        if call.attempt(call.with(&[(1, i32::MAX as u64)]))? == Some(0) {
            self.listeners.retain(|earlier| *earlier != own);
            self.listeners.push(own);
        }
        Ok(Next::Proceed)
    }

    pub fn is_the_server(&self, target: SocketAddr) -> bool {
        self.server_addresses.iter().any(|server| server.ip() == target.ip())
    }

    /// Gives nothing if neither the caller nor the program has ever had this address.
    pub fn connect(
        &mut self,
        call: &mut Call<'_>,
        target: SocketAddr,
    ) -> Result<Option<Next>, Cut> {
        let result = match self.listeners_for(target)[..] {
            _ if self.server_addresses.contains(&target) => {
                self.attempt_with_name(call, &SERVER)?
            }
            [] => return Ok(None),
            [only] => self.attempt_with_name(call, &only)?,
            [best, ..] => match self.attempt_with_name(call, &best)? {
                Some(result) if result == -i64::from(libc::ECONNREFUSED) => {
                    self.listeners.retain(|it| *it != best);
                    return call.restart().map(|()| Some(Next::Proceed));
                }
                result => result,
            },
        };
        match result {
            Some(0) => {
                let own = loopback(target.is_ipv6(), self.free_port());
                let socket = self.sockets.entry(call.inode()?).or_default();
                (socket.own, socket.peer) = (socket.own.or(Some(own)), Some(target));
            }
            // The listener's queue is full. TCP would try again by itself.
            Some(result) if result == -i64::from(libc::EAGAIN) => {
                call.registers.leave_call(call.thread, crate::tracer::RESTART_ALWAYS)?;
                return Ok(Some(Next::Hold(Waiting::on_a_file(true), NEVER)));
            }
            Some(_) => {}
            None => return Ok(Some(Next::Hold(Waiting::on_a_file(true), NEVER))),
        }
        Ok(Some(Next::Proceed))
    }

    /// Returns whether the call has ended. The listener may be a Unix socket of the program's own.
    pub fn accept(&mut self, call: &mut Call<'_>) -> Result<bool, Cut> {
        let Some(listener) = self.find(call) else {
            return Ok(call.attempt(call.arguments)?.is_some());
        };
        let Some(result) = call.attempt(call.with(&[(1, 0), (2, 0)]))? else { return Ok(false) };
        let Some(inode) = u64::try_from(result).ok().and_then(|it| procfs::inode(call.thread, it))
        else {
            call.was_fruitless();
            return Ok(true);
        };
        let own = listener.own.filter(|own| !own.ip().is_unspecified());
        let own = own.unwrap_or_else(|| loopback(false, listener.own.map_or(0, |own| own.port())));
        let peer = loopback(own.is_ipv6(), self.free_port());
        self.sockets.insert(inode, Socket { own: Some(own), peer: Some(peer), ..listener });
        if let [_, place @ (1..), length, ..] = call.arguments {
            address::give(&call.memory, place, length, &address::encode(peer, listener.is_v6))?;
        }
        Ok(true)
    }

    pub fn tell_name(&self, call: &Call<'_>, of_the_peer: bool) -> Result<Next, Cut> {
        let Some(socket) = self.find(call) else { return Ok(Next::Proceed) };
        let name = match of_the_peer {
            true => socket.peer.ok_or(Errno::ENOTCONN)?,
            false => socket.own.unwrap_or((Ipv4Addr::UNSPECIFIED, 0).into()),
        };
        let name = address::encode(name, socket.is_v6);
        address::give(&call.memory, call.arguments[1], call.arguments[2], &name)?;
        Ok(Next::Answer(0))
    }

    pub fn get_option(&self, call: &Call<'_>) -> Result<Next, Cut> {
        let Some(socket) = self.find(call) else { return Ok(Next::Proceed) };
        let value = match (call.int(1), call.int(2)) {
            (libc::SOL_SOCKET, libc::SO_DOMAIN) if socket.is_v6 => libc::AF_INET6,
            (libc::SOL_SOCKET, libc::SO_DOMAIN) => libc::AF_INET,
            (libc::SOL_SOCKET, libc::SO_PROTOCOL) => libc::IPPROTO_TCP,
            (libc::SOL_SOCKET, _) => return Ok(Next::Proceed),
            (libc::IPPROTO_TCP, libc::TCP_NODELAY) => 1,
            (libc::IPPROTO_TCP, libc::TCP_INFO) | (libc::IPPROTO_IP, libc::IP_OPTIONS) => {
                return Err(Errno::ENOPROTOOPT.into());
            }
            _ => 0,
        };
        address::give(&call.memory, call.arguments[3], call.arguments[4], &value.to_ne_bytes())?;
        Ok(Next::Answer(0))
    }

    fn find(&self, call: &Call<'_>) -> Option<Socket> {
        self.sockets.get(&call.inode().ok()?).copied()
    }

    /// Binds a socket that is about to listen, and has it listen anew.
    fn bind_to_any_port(&mut self, call: &mut Call<'_>, socket: Socket) -> Result<Next, Cut> {
        let any: IpAddr =
            if socket.is_v6 { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
        let own = SocketAddr::new(any, self.free_port());
        let name = address::abstract_unix(&self.name(&own));
        let place = call.memory.lend(1, &name)?;
        call.make(libc::SYS_bind, &[call.arguments[0], place, name.len() as u64])?;
        self.sockets.insert(call.inode()?, Socket { own: Some(own), ..socket });
        call.restart().map(|()| Next::Proceed)
    }

    /// Those that would take a connection to `target`, the best first.
    fn listeners_for(&self, target: SocketAddr) -> Vec<SocketAddr> {
        let takes_it = |own: &SocketAddr| {
            let is_either_any = own.ip().is_unspecified() || target.ip().is_unspecified();
            // A listener for any IPv6 address takes IPv4 too.
            let has_its_family =
                own.is_ipv6() == target.is_ipv6() || own.ip() == Ipv6Addr::UNSPECIFIED;
            let has_its_ip = own.ip() == target.ip() || is_either_any && is_local(target);
            own.port() == target.port() && has_its_family && has_its_ip
        };
        let mut listeners: Vec<_> = self.listeners.iter().rev().copied().filter(takes_it).collect();
        listeners.sort_by_key(|own| own.is_ipv6() != target.is_ipv6());
        listeners
    }

    fn attempt_with_name(
        &self,
        call: &mut Call<'_>,
        what: &dyn ToString,
    ) -> Result<Option<i64>, Cut> {
        let name = address::abstract_unix(&self.name(what));
        let place = call.memory.lend(1, &name)?;
        call.attempt(call.with(&[(1, place), (2, name.len() as u64)]))
    }

    fn name(&self, what: &dyn ToString) -> String {
        format!("podsim/{:016x}/{}", self.id, what.to_string())
    }

    fn free_port(&mut self) -> u16 {
        self.ports_given = (self.ports_given + 1) % FREE_PORTS;
        FIRST_FREE_PORT + self.ports_given
    }
}

fn loopback(is_v6: bool, port: u16) -> SocketAddr {
    if is_v6 { (Ipv6Addr::LOCALHOST, port).into() } else { (Ipv4Addr::LOCALHOST, port).into() }
}
