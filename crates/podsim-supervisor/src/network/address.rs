//! Socket addresses as a program's memory has them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use nix::{Result, errno::Errno};

use crate::memory::Memory;

const LONGEST: usize = size_of::<libc::sockaddr_storage>();

/// The bytes of an address of any family.
pub fn read(memory: &Memory, place: u64, length: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; if place == 0 { 0 } else { (length as u32 as usize).min(LONGEST) }];
    memory.read_into(place, &mut bytes).map(|()| bytes)
}

/// The IP address in `bytes`, if they are one. An IPv4 address in IPv6's form comes out as IPv4.
pub fn decode(bytes: &[u8]) -> Option<SocketAddr> {
    let (&[low, high, port_high, port_low], rest) = bytes.split_first_chunk()?;
    let ip = match i32::from(u16::from_ne_bytes([low, high])) {
        libc::AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?).to_canonical(),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes([port_high, port_low])))
}

pub fn is_v6(bytes: &[u8]) -> bool {
    bytes.starts_with(&(libc::AF_INET6 as u16).to_ne_bytes())
}

/// `address` as a socket of IPv6 or of IPv4 shows it.
pub fn encode(address: SocketAddr, as_v6: bool) -> Vec<u8> {
    let port = address.port().to_be_bytes();
    let in_v6 = |ip: Ipv6Addr| {
        [&(libc::AF_INET6 as u16).to_ne_bytes()[..], &port, &[0; 4], &ip.octets(), &[0; 4]].concat()
    };
    match address.ip() {
        IpAddr::V6(ip) => in_v6(ip),
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) if as_v6 => in_v6(Ipv6Addr::UNSPECIFIED),
        IpAddr::V4(ip) if as_v6 => in_v6(ip.to_ipv6_mapped()),
        IpAddr::V4(ip) => {
            [&(libc::AF_INET as u16).to_ne_bytes()[..], &port, &ip.octets(), &[0; 8]].concat()
        }
    }
}

/// The address of the Unix socket with this abstract name, which is gone when the socket is.
pub fn abstract_unix(name: &str) -> Vec<u8> {
    [&(libc::AF_UNIX as u16).to_ne_bytes()[..], &[0], name.as_bytes()].concat()
}

/// The path in `bytes`, if they are the address of a Unix socket.
pub fn unix_path(bytes: &[u8]) -> Option<&[u8]> {
    bytes.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes())
}

/// Gives a call's caller `value`, as much as fits, and its length.
pub fn give(memory: &Memory, place: u64, length_place: u64, value: &[u8]) -> Result<()> {
    let room = i32::try_from(memory.read_u32(length_place)?).map_err(|_| Errno::EINVAL)?;
    memory.write(place, &value[..value.len().min(room as usize)])?;
    memory.write(length_place, &(value.len() as u32).to_ne_bytes())
}
