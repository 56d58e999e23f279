//! Datagram sockets.

use super::address::{self, Ports};
use super::binding::Binding;
use super::storage::Tables;
use crate::bare_metal::driver::report;
use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::connection::transport::Received;
use crate::reactor::keys::Ready;
use crate::reactor::selector::Selection;
use core::net::SocketAddr;
use smoltcp::socket::udp::{SendError, Socket};
use smoltcp::wire::IpListenEndpoint;

impl Tables {
    pub fn add_udp(&mut self, socket: Socket<'static>) -> Result<(), Error> {
        let handle = self.add(socket)?;
        self.datagrams.push(Binding::new(handle)).map_err(|_| Error::Full)
    }

    pub fn bound(&self, key: Key) -> Option<&Socket<'static>> {
        let binding = self.datagrams.iter().find(|binding| binding.key == Some(key))?;
        Some(self.set.get(binding.handle))
    }

    pub fn bind(
        &mut self,
        key: Key,
        mut endpoint: IpListenEndpoint,
        ports: &mut Ports,
    ) -> Result<(), Error> {
        let port_of = |binding: &Binding| self.set.get::<Socket>(binding.handle).endpoint().port;
        let is_used = |port| self.datagrams.iter().any(|binding| port_of(binding) == port);
        endpoint.port = ports.claim(endpoint.port, is_used)?;
        let vacant = self.datagrams.iter_mut().find(|binding| binding.key.is_none());
        let binding = vacant.ok_or(Error::Exhausted)?;
        let socket = self.set.get_mut::<Socket>(binding.handle);
        socket.bind(endpoint).map_err(|_| Error::AddressInUse)?;
        (binding.key, binding.is_full, binding.stuck_since) = (Some(key), false, None);
        Ok(())
    }

    pub fn unbind(&mut self, key: Key) {
        if let Ok((binding, socket)) = self.binding(key) {
            binding.key = None;
            socket.close();
        }
    }

    pub fn report_datagrams(&mut self, now: Instant, selection: &mut Selection<'_>) {
        for binding in self.datagrams.iter_mut() {
            let Some(key) = binding.key else { continue };
            let socket = self.set.get_mut::<Socket>(binding.handle);
            binding.drop_stuck_output(socket, now);
            binding.is_full &= socket.send_queue() > 0 || !socket.can_send();
            report(selection, key, Ready::new(socket.can_recv(), !binding.is_full));
        }
    }

    pub fn receive_from(&mut self, key: Key, buffer: &mut [u8]) -> Result<Received, Error> {
        // Not `recv_slice`, which drops a datagram that does not fit.
        let (bytes, from) = self.binding(key)?.1.recv().map_err(|_| Error::WouldBlock)?;
        let len = bytes.len().min(buffer.len());
        buffer[..len].copy_from_slice(&bytes[..len]);
        Ok(Received::new(len, from.endpoint.into(), bytes.len()))
    }

    pub fn send_to(&mut self, key: Key, bytes: &[u8], receiver: SocketAddr) -> Result<(), Error> {
        let (binding, socket) = self.binding(key)?;
        if bytes.len() > socket.payload_send_capacity() {
            return Err(Error::TooLarge);
        }
        let receiver = address::remote(receiver)?;
        // smoltcp would queue it, and panic when it came to send it.
        if socket.endpoint().addr.is_some_and(|own| own.version() != receiver.addr.version()) {
            return Err(Error::Unreachable);
        }
        let result = socket.send_slice(bytes, receiver);
        (binding.queued, binding.last_receiver) = (socket.send_queue(), Some(receiver.addr));
        result.map_err(|error| match error {
            SendError::Unaddressable => Error::Unreachable,
            SendError::BufferFull => {
                binding.is_full = true;
                Error::WouldBlock
            }
        })
    }

    fn binding(&mut self, key: Key) -> Result<(&mut Binding, &mut Socket<'static>), Error> {
        let binding = self.datagrams.iter_mut().find(|binding| binding.key == Some(key));
        let binding = binding.ok_or(Error::Unsupported)?;
        let socket = self.set.get_mut(binding.handle);
        Ok((binding, socket))
    }
}

#[cfg(all(test, feature = "smoltcp-ipv6"))]
mod tests {
    use super::*;
    use crate::bare_metal::Sockets;
    use core::net::{Ipv4Addr, Ipv6Addr};
    use smoltcp::socket::udp::{PacketBuffer, PacketMetadata};
    use std::boxed::Box;

    fn leak<T>(value: T) -> &'static mut T {
        Box::leak(Box::new(value))
    }

    #[test]
    fn a_socket_bound_to_one_ip_version_refuses_a_receiver_of_the_other() {
        let (mut tables, _) = leak(Sockets::<0, 0, 0, 0, 1>::new()).fill();
        let buffer =
            || PacketBuffer::new(&mut leak([PacketMetadata::EMPTY; 2])[..], &mut leak([0; 8])[..]);
        tables.add_udp(Socket::new(buffer(), buffer())).unwrap();
        tables.bind(Key(0), (Ipv4Addr::LOCALHOST, 7).into(), &mut Ports::default()).unwrap();
        let receivers = [(Ipv4Addr::LOCALHOST, 8).into(), (Ipv6Addr::LOCALHOST, 8).into()];
        let results = receivers.map(|receiver| tables.send_to(Key(0), b"x", receiver));
        assert_eq!(results, [Ok(()), Err(Error::Unreachable)]);
    }
}
