//! TCP sockets, which are Unix sockets that say they have IP addresses.
//!
//! Real TCP holds data back on real timers, during which the clock would jump to a timeout. It
//! also draws its ports at random, and shares them with the whole machine.

use std::{
    collections::BTreeMap,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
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
    /// Every address that has been bound, the latest last.
    bound: Vec<SocketAddr>,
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
        Self { id, server_addresses, sockets: BTreeMap::new(), bound: Vec::new(), ports_given: 0 }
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
            self.bound.retain(|earlier| *earlier != own);
            self.bound.push(own);
            self.sockets.entry(call.inode()?).or_default().own = Some(own);
        }
        Ok(Next::Proceed)
    }

    /// Gives nothing if neither the caller nor the program has ever had this address.
    pub fn connect(
        &mut self,
        call: &mut Call<'_>,
        target: SocketAddr,
    ) -> Result<Option<Next>, Cut> {
        let result = match self.listener_for(target) {
            _ if self.server_addresses.contains(&target) => {
                self.attempt_with_name(call, &SERVER)?
            }
            Some(listener) => self.attempt_with_name(call, &listener)?,
            None => return Ok(None),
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

    fn listener_for(&self, target: SocketAddr) -> Option<SocketAddr> {
        let on_its_port = self.bound.iter().rev().copied().filter(|it| it.port() == target.port());
        let takes_it = |own: &SocketAddr| {
            let is_either_any = own.ip().is_unspecified() || target.ip().is_unspecified();
            own.ip() == target.ip() || is_either_any && is_local(target)
        };
        let mut candidates = on_its_port.filter(takes_it);
        let of_its_family = candidates.clone().find(|own| own.is_ipv6() == target.is_ipv6());
        // A listener for any IPv6 address takes IPv4 too.
        of_its_family.or_else(|| candidates.find(|own| own.ip() == Ipv6Addr::UNSPECIFIED))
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
