//! UDP: its options, and which local address a datagram came to and leaves from.

use super::kind::SEND;
use super::{Os, raw};
use crate::error::os_error;
use ioratio_core::Error;
use ioratio_core::port::Multicast;
use ioratio_core::port::{Key, Received, SocketOptions};
use rustix::io::Errno;
use socket2::Socket;
use std::io;
use std::net::{IpAddr, SocketAddr};

/// The loop's latest datagram. A socket on 0.0.0.0 that is asked at 127.0.0.2 would answer from
/// 127.0.0.1, and a client that has connected its socket would never see that answer.
#[derive(Clone, Copy)]
pub(super) struct LatestDatagram {
    pub key: Key,
    sender: SocketAddr,
    local: IpAddr,
}

pub(super) fn configure(socket: &Socket, options: &SocketOptions) -> io::Result<()> {
    let is_ipv6 = socket.local_addr().is_ok_and(|it| it.is_ipv6());
    if options.broadcast {
        socket.set_broadcast(true)?;
    }
    match options.multicast_hops.map(u32::from) {
        Some(hops) if is_ipv6 => socket.set_multicast_hops_v6(hops)?,
        Some(hops) => socket.set_multicast_ttl_v4(hops)?,
        None => {}
    }
    // By default Linux also delivers the groups that other programs have joined. An old kernel
    // cannot be told not to.
    match options.multicast {
        Some(Multicast::V4(group, interface)) => {
            socket.join_multicast_v4(&group, &interface)?;
            socket.set_multicast_if_v4(&interface)?;
            #[cfg(target_os = "linux")]
            let _ = socket.set_multicast_all_v4(false);
        }
        Some(Multicast::V6(group, interface)) => {
            socket.join_multicast_v6(&group, interface)?;
            if interface != 0 {
                socket.set_multicast_if_v6(interface)?;
            }
            #[cfg(target_os = "linux")]
            let _ = socket.set_multicast_all_v6(false);
        }
        None => {}
    }
    Ok(())
}

/// Asks the routing table. Connecting a datagram socket sends nothing.
pub(super) fn source_toward(peer: IpAddr, bound: SocketAddr) -> Result<SocketAddr, Error> {
    let probe = std::net::UdpSocket::bind((bound.ip(), 0)).map_err(os_error)?;
    let source = probe.connect((peer, bound.port())).and_then(|()| probe.local_addr());
    Ok(SocketAddr::new(source.map_err(os_error)?.ip(), bound.port()))
}

impl Os {
    pub(super) fn receive_datagram(
        &mut self,
        key: Key,
        buffer: &mut [u8],
    ) -> Result<Received, Error> {
        let arrived = raw::receive_from(self.socket(key)?, buffer).map_err(os_error)?;
        let sender = arrived.sender.as_socket().ok_or(Error::Unsupported)?;
        // A socket for both versions writes IPv4 addresses as IPv6 ones.
        let local = arrived.local.map(|local| match local {
            IpAddr::V4(local) if sender.is_ipv6() => local.to_ipv6_mapped().into(),
            _ => local,
        });
        self.latest_datagram = local.map(|local| LatestDatagram { key, sender, local });
        // Only Linux tells the size of one that was cut short. Windows promises no count with it.
        let size =
            if arrived.is_truncated { arrived.len.max(buffer.len() + 1) } else { arrived.len };
        Ok(Received::new(size.min(buffer.len()), sender, size).at(local))
    }

    pub(super) fn send_datagram(
        &self,
        key: Key,
        bytes: &[u8],
        local: Option<IpAddr>,
        receiver: SocketAddr,
    ) -> Result<(), Error> {
        let socket = self.socket(key)?;
        let asked = self.latest_datagram.filter(|it| (it.key, it.sender) == (key, receiver));
        match (local, asked) {
            (Some(local), _) => raw::send_from(socket, bytes, local, receiver),
            // The machine may have lost that address since.
            (None, Some(asked)) => raw::send_from(socket, bytes, asked.local, receiver)
                .or_else(|_| send_to(socket, bytes, receiver)),
            (None, None) => send_to(socket, bytes, receiver),
        }
        .map(drop)
        .map_err(os_error)
    }
}

/// The BSDs and macOS refuse an address on a connected socket, even its peer's.
fn send_to(socket: &Socket, bytes: &[u8], receiver: SocketAddr) -> io::Result<usize> {
    let flags = SEND.bits() as _;
    socket.send_to_with_flags(bytes, &receiver.into(), flags).or_else(|error| {
        let is_to_peer = Errno::from_io_error(&error) == Some(Errno::ISCONN)
            && socket.peer_addr()?.as_socket() == Some(receiver);
        if is_to_peer { socket.send_with_flags(bytes, flags) } else { Err(error) }
    })
}
