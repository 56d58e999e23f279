//! A datagram socket.

use super::{Socket, unless};
use crate::base::error::Error;
use crate::connection::event::Datagram;
use crate::connection::options::Options;
use crate::futures::tables::{Direction, Role};
use crate::futures::{Runtime, State};
use core::net::SocketAddr;

/// A UDP socket. Dropping it closes it, and so does a shutdown once its clients have gone.
///
/// Any number of futures can send and receive on it at once.
///
/// ```
/// # use ioratio_core::{Error, futures::Runtime};
/// async fn echo(runtime: Runtime) -> Result<(), Error> {
///     let socket = runtime.bind(([127, 0, 0, 1], 7000))?;
///     let mut buffer = [0; 1500];
///     loop {
///         let datagram = socket.receive(&mut buffer).await?;
///         socket.send_to(datagram.bytes(), datagram.sender()).await?;
///     }
/// }
/// ```
#[derive(Debug)]
pub struct DatagramSocket(pub(in crate::futures) Socket);

/// # Datagrams
impl Runtime {
    /// Opens a datagram socket, with the default [`Options`].
    pub fn bind(self, address: impl Into<SocketAddr>) -> Result<DatagramSocket, Error> {
        self.bind_with(address, &Options::new())
    }

    /// Opens a datagram socket.
    pub fn bind_with(
        self,
        address: impl Into<SocketAddr>,
        options: &Options,
    ) -> Result<DatagramSocket, Error> {
        let address = address.into();
        Socket::open(self, Role::Opened, |cx| Ok(cx.bind_with(address, options, State(()))?))
            .map(DatagramSocket)
    }
}

impl DatagramSocket {
    /// Receives one datagram straight into `buffer`. Dropping the wait loses none. An error that
    /// concerns one peer leaves the socket open.
    pub async fn receive<'b>(&self, buffer: &'b mut [u8]) -> Result<Datagram<'b>, Error> {
        let Self(socket) = self;
        let received = socket
            .share(Direction::Read, |_, cx| {
                unless(Error::WouldBlock, cx.core.receive_from(socket.id, buffer))
            })
            .await?;
        Ok(Datagram::new(&buffer[..received.len], received))
    }

    /// Sends one datagram, waiting for room if need be.
    pub async fn send_to(&self, bytes: &[u8], receiver: SocketAddr) -> Result<(), Error> {
        let Self(socket) = self;
        socket
            .share(Direction::Write, |_, cx| {
                unless(Error::Full, cx.send_to(socket.id, bytes, receiver))
            })
            .await
    }

    /// The address that it is bound to.
    pub fn local_address(&self) -> Result<SocketAddr, Error> {
        self.0.local_address()
    }
}
