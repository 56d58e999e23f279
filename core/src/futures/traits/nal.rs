//! `embedded-nal-async`: a runtime is a TCP and a UDP stack.

use crate::base::error::Error;
use crate::connection::transport::Side;
use crate::futures::{DatagramSocket, Runtime, Stream};
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use embedded_nal_async::{ConnectedUdp, TcpConnect, UdpStack, UnconnectedUdp};

impl TcpConnect for Runtime {
    type Error = Error;
    type Connection<'a> = Stream;

    async fn connect(&self, remote: SocketAddr) -> Result<Stream, Error> {
        Self::connect(*self, remote).await
    }
}

/// A socket that is bound to every address cannot tell which one a datagram came to, so
/// `bind_multiple` is [`Error::Unsupported`].
impl UdpStack for Runtime {
    type Error = Error;
    type Connected = ConnectedSocket;
    type UniquelyBound = DatagramSocket;
    type MultiplyBound = DatagramSocket;

    async fn connect_from(
        &self,
        local: SocketAddr,
        remote: SocketAddr,
    ) -> Result<(SocketAddr, ConnectedSocket), Error> {
        let socket = self.bind(local)?;
        Ok((socket.address_toward(remote.ip())?, ConnectedSocket { socket, remote }))
    }

    async fn bind_single(&self, local: SocketAddr) -> Result<(SocketAddr, DatagramSocket), Error> {
        // For "any", the trait wants one address picked: that of the default route, or else loopback.
        let (far, near): (IpAddr, IpAddr) = match local {
            SocketAddr::V4(_) => (Ipv4Addr::new(192, 0, 2, 1).into(), Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => {
                (Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1).into(), Ipv6Addr::LOCALHOST.into())
            }
        };
        let socket = self.bind(local)?;
        Ok((socket.address_toward(far).or_else(|_| socket.address_toward(near))?, socket))
    }

    async fn bind_multiple(&self, _: SocketAddr) -> Result<DatagramSocket, Error> {
        Err(Error::Unsupported)
    }
}

impl UnconnectedUdp for DatagramSocket {
    type Error = Error;

    async fn send(&mut self, _: SocketAddr, remote: SocketAddr, bytes: &[u8]) -> Result<(), Error> {
        self.send_to(bytes, remote).await
    }

    async fn receive_into(
        &mut self,
        buffer: &mut [u8],
    ) -> Result<(usize, SocketAddr, SocketAddr), Error> {
        let datagram = self.receive(buffer).await?;
        Ok((datagram.size, self.address_toward(datagram.sender().ip())?, datagram.sender()))
    }
}

impl DatagramSocket {
    fn address_toward(&self, peer: IpAddr) -> Result<SocketAddr, Error> {
        match self.local_address()? {
            any if any.ip().is_unspecified() => {
                self.0.call(|cx, id| cx.core.address(id, Side::Toward(peer)))
            }
            own => Ok(own),
        }
    }
}

/// A datagram socket with one peer, as `embedded-nal-async` connects it. It drops what others send.
#[derive(Debug)]
pub struct ConnectedSocket {
    socket: DatagramSocket,
    remote: SocketAddr,
}

impl ConnectedUdp for ConnectedSocket {
    type Error = Error;

    async fn send(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.socket.send_to(bytes, self.remote).await
    }

    async fn receive_into(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        loop {
            let datagram = self.socket.receive(buffer).await?;
            if datagram.sender() == self.remote {
                return Ok(datagram.size);
            }
        }
    }
}
