//! The program's network: its own ports, the caller's server, and by default nothing else.

mod address;
mod datagrams;
mod outside;
mod streams;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    os::unix::net::UnixListener,
};

use nix::errno::Errno;

use self::{outside::Outside, streams::Streams};
use crate::{
    Error, Remark,
    calls::{Call, Next, SocketCall, Waiting},
    clock::{Clock, NEVER, Nanos},
    failed_to,
    memory::Unit,
    procfs::Inode,
    tracer::Cut,
};

/// These services of the machine pass on to other machines what they are told.
const RELAYS: [&str; 5] = ["nscd/", "systemd/resolve/", "avahi-daemon/", "dbus/", "docker.sock"];
/// A program that scans ports must not flood the report.
const MOST_REFUSALS_TOLD: usize = 10;

pub struct Network {
    /// Sets this program's sockets apart from all others on the machine.
    id: u64,
    streams: Streams,
    /// None if the program may not use the real network.
    pub outside: Option<Outside>,
    /// `SO_RCVTIMEO` and `SO_SNDTIMEO`, which the kernel would count in real time.
    timeouts: BTreeMap<(Inode, i32), Nanos>,
    refused: BTreeSet<SocketAddr>,
    pub remarks: Vec<Remark>,
}

impl Network {
    /// Also returns the listener that the program reaches at `server_addresses`.
    pub fn new(
        server_addresses: Vec<SocketAddr>,
        is_open: bool,
    ) -> Result<(Self, UnixListener), Error> {
        let id = getrandom::u64().map_err(|cause| std::io::Error::other(cause.to_string()));
        let id = id.map_err(failed_to("name the program's network"))?;
        let streams = Streams::new(id, server_addresses);
        let listener = streams.listen().map_err(failed_to("listen for the program"))?;
        let (timeouts, refused, remarks) = Default::default();
        let outside = is_open.then(Outside::default);
        Ok((Self { id, streams, outside, timeouts, refused, remarks }, listener))
    }

    pub fn handle(
        &mut self,
        call: &mut Call<'_>,
        which: SocketCall,
        clock: &Clock,
    ) -> Result<Next, Cut> {
        match which {
            SocketCall::Create => self.create(call),
            SocketCall::Bind if self.streams.has(call) => self.streams.bind(call),
            SocketCall::Listen => self.streams.listen_for_the_program(call),
            SocketCall::Connect if self.streams.has(call) => self.connect(call),
            SocketCall::Bind | SocketCall::Connect => self.aim(call, which),
            SocketCall::Accept => Ok(match self.streams.accept(call)? {
                true => Next::Proceed,
                false => self.hold_receiver(call, clock),
            }),
            SocketCall::OwnName | SocketCall::PeerName if !self.streams.has(call) => {
                datagrams::tell_name(call, self.id)
            }
            SocketCall::OwnName => self.streams.tell_name(call, false),
            SocketCall::PeerName => self.streams.tell_name(call, true),
            SocketCall::SetOption => self.set_option(call),
            SocketCall::GetOption => self.get_option(call),
            SocketCall::Write
            | SocketCall::SendTo
            | SocketCall::SendMessage
            | SocketCall::SendMessages => self.aim(call, which),
        }
    }

    /// Holds a thread whose call has found nothing to receive.
    pub fn hold_receiver(&self, call: &Call<'_>, clock: &Clock) -> Next {
        Next::Hold(Waiting::on_a_file(true), self.deadline(call, libc::SO_RCVTIMEO, clock))
    }

    /// When the socket's timeout with this `option` ends the call.
    pub fn deadline(&self, call: &Call<'_>, option: i32, clock: &Clock) -> Nanos {
        let timeout = || self.timeouts.get(&(call.inode().ok()?, option));
        let first = || (!self.timeouts.is_empty()).then(timeout)?.map(|it| clock.after(*it));
        call.earlier_deadline.or_else(first).unwrap_or(NEVER)
    }

    pub fn note_receipt(&mut self, call: &Call<'_>) {
        self.outside.iter_mut().for_each(|outside| outside.note_receipt(call));
    }

    fn create(&mut self, call: &mut Call<'_>) -> Result<Next, Cut> {
        let kind = call.int(1) & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC);
        match (call.int(0), kind) {
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_STREAM) => self.streams.create(call),
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_DGRAM)
            | (libc::AF_UNIX | libc::AF_NETLINK, _) => Ok(Next::Proceed),
            _ if self.outside.is_some() => Ok(Next::Proceed),
            _ => Err(Errno::EPERM.into()),
        }
    }

    fn connect(&mut self, call: &mut Call<'_>) -> Result<Next, Cut> {
        let bytes = address::read(&call.memory, call.arguments[1], call.arguments[2])?;
        let target = address::decode(&bytes).ok_or(Errno::EAFNOSUPPORT)?;
        match self.streams.connect(call, target)? {
            Some(next) => Ok(next),
            None if self.outside.is_some() => outside::make_real(call, address::is_v6(&bytes)),
            None => Err(self.refuse(target).into()),
        }
    }

    /// Handles a call that may send to an address, on a socket that is not one of ours.
    fn aim(&mut self, call: &mut Call<'_>, which: SocketCall) -> Result<Next, Cut> {
        let addresses = datagrams::addresses(call, which)?;
        let mut targets = addresses.iter().filter_map(|(_, bytes)| address::decode(bytes));
        if let Some(outside) = &mut self.outside {
            let is_sending = !matches!(which, SocketCall::Bind);
            if is_sending && outside.note_sending(call, targets.next().is_some()) {
                self.remarks.push(Remark::UsedTheNetwork);
            }
            return Ok(Next::Proceed);
        }
        if addresses.iter().filter_map(|(_, bytes)| address::unix_path(bytes)).any(is_a_relay) {
            return Err(Errno::ENOENT.into());
        }
        match targets.find(|target| !is_local(*target)) {
            // The C library does this to sort the addresses of a name.
            Some(target) if self.streams.is_the_server(target) => Err(Errno::ENETUNREACH.into()),
            Some(target) if !matches!(which, SocketCall::Bind) => Err(self.refuse(target).into()),
            _ => datagrams::keep_private(call, which, &addresses, self.id),
        }
    }

    fn refuse(&mut self, target: SocketAddr) -> Errno {
        if self.refused.len() < MOST_REFUSALS_TOLD && self.refused.insert(target) {
            self.remarks.push(Remark::Refused(target));
        }
        if is_local(target) { Errno::ECONNREFUSED } else { Errno::ENETUNREACH }
    }

    fn set_option(&mut self, call: &Call<'_>) -> Result<Next, Cut> {
        let (level, option) = (call.int(1), call.int(2));
        if level == libc::SOL_SOCKET && [libc::SO_RCVTIMEO, libc::SO_SNDTIMEO].contains(&option) {
            match call.memory.read_time(call.arguments[3], Unit::Micros)? {
                0 => self.timeouts.remove(&(call.inode()?, option)),
                timeout => self.timeouts.insert((call.inode()?, option), timeout),
            };
            // The kernel would count it while the thread sleeps there, until that is noticed.
            if option == libc::SO_SNDTIMEO {
                return Ok(Next::Answer(0));
            }
        }
        let is_for_ip = level != libc::SOL_SOCKET || option == libc::SO_REUSEPORT;
        Ok(if is_for_ip && self.streams.has(call) { Next::Answer(0) } else { Next::Proceed })
    }

    fn get_option(&self, call: &Call<'_>) -> Result<Next, Cut> {
        if (call.int(1), call.int(2)) == (libc::SOL_SOCKET, libc::SO_SNDTIMEO)
            && let Some(timeout) = self.timeouts.get(&(call.inode()?, libc::SO_SNDTIMEO))
        {
            let value = Unit::Micros.encode(&[*timeout]);
            address::give(&call.memory, call.arguments[3], call.arguments[4], &value)?;
            return Ok(Next::Answer(0));
        }
        self.streams.get_option(call)
    }
}

fn is_local(address: SocketAddr) -> bool {
    address.ip().is_loopback() || address.ip().is_unspecified()
}

fn is_a_relay(path: &[u8]) -> bool {
    let in_run = path.strip_prefix(b"/var").unwrap_or(path).strip_prefix(b"/run/");
    in_run.is_some_and(|name| RELAYS.iter().any(|relay| name.starts_with(relay.as_bytes())))
}
