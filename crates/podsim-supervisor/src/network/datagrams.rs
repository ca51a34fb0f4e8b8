//! UDP sockets. They are real, and use a loopback address that no other program has.

use std::net::{Ipv4Addr, SocketAddr};

use super::address;
use crate::{
    calls::{Call, Next, SocketCall, Waiting},
    clock::NEVER,
    tracer::Cut,
};

/// The size of an `mmsghdr`, and the most of them that the kernel takes.
const MESSAGE_BYTES: u64 = 64;
const MOST_MESSAGES: u64 = 1024;

/// The place and the bytes of each address that a call names.
pub fn addresses(call: &Call<'_>, which: SocketCall) -> nix::Result<Vec<(u64, Vec<u8>)>> {
    let ([_, second, third, _, fifth, sixth], memory) = (call.arguments, &call.memory);
    let read = |place, length| Ok((place, address::read(memory, place, length)?));
    let of_message = |index: u64| {
        let message = second.wrapping_add(index * MESSAGE_BYTES);
        read(memory.read_u64(message)?, memory.read_u32(message + 8)?.into())
    };
    match which {
        SocketCall::Bind | SocketCall::Connect => Ok(vec![read(second, third)?]),
        SocketCall::SendTo => Ok(vec![read(fifth, sixth)?]),
        SocketCall::SendMessage => Ok(vec![of_message(0)?]),
        SocketCall::SendMessages => (0..third.min(MOST_MESSAGES)).map(of_message).collect(),
        _ => Ok(Vec::new()),
    }
}

/// Makes the call with the network's own address in place of each IP address.
pub fn keep_private(
    call: &mut Call<'_>,
    which: SocketCall,
    addresses: &[(u64, Vec<u8>)],
    id: u64,
) -> Result<Next, Cut> {
    let own = own_address(id);
    let mut changed = Vec::new();
    for (place, bytes) in addresses {
        let Some(target) = address::decode(bytes) else { continue };
        let private =
            address::encode(SocketAddr::from((own, target.port())), address::is_v6(bytes));
        call.memory.write(*place, &private[..private.len().min(bytes.len())])?;
        changed.push((*place, bytes));
    }
    if changed.is_empty() {
        return Ok(Next::Proceed);
    }
    let next = match which {
        SocketCall::Connect => connect(call, own, address::is_v6(changed[0].1)),
        _ => call.attempt(call.arguments).map(|result| {
            result.map_or(Next::Hold(Waiting::on_a_file(true), NEVER), |_| Next::Proceed)
        }),
    };
    changed.into_iter().try_for_each(|(place, bytes)| call.memory.write(place, bytes))?;
    next
}

/// Makes a call that tells a socket's address, and shows the network's own as the usual loopback.
pub fn tell_name(call: &mut Call<'_>, id: u64) -> Result<Next, Cut> {
    let [_, place, length, ..] = call.arguments;
    let room = call.memory.read_u32(length)?;
    if call.attempt(call.arguments)? == Some(0) {
        let bytes =
            address::read(&call.memory, place, room.min(call.memory.read_u32(length)?).into())?;
        if let Some(name) = address::decode(&bytes).filter(|it| it.ip() == own_address(id)) {
            let usual =
                address::encode((Ipv4Addr::LOCALHOST, name.port()).into(), address::is_v6(&bytes));
            call.memory.write(place, &usual[..usual.len().min(bytes.len())])?;
        }
    }
    Ok(Next::Proceed)
}

/// Left to itself, the kernel would bind the socket to 127.0.0.1, where no answer is sent.
fn connect(call: &mut Call<'_>, own: Ipv4Addr, is_v6: bool) -> Result<Next, Cut> {
    let (arguments, name) = (call.arguments, address::encode((own, 0).into(), is_v6));
    let place = call.memory.lend(1, &name)?;
    match call.make(libc::SYS_bind, &[arguments[0], place, name.len() as u64]) {
        // It may be bound already.
        Ok(_) | Err(Cut::Refused(_)) => {
            call.make(libc::SYS_connect, &arguments).map(|_| Next::Answer(0))
        }
        Err(cut) => Err(cut),
    }
}

fn own_address(id: u64) -> Ipv4Addr {
    let [a, b, c, ..] = id.to_ne_bytes();
    Ipv4Addr::new(127, a.clamp(1, 254), b, c)
}
