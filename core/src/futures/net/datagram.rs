//! A datagram socket.

use super::{Socket, unless};
use crate::base::error::Error;
use crate::base::word::Word;
use crate::connection::event::Datagram;
use crate::connection::options::Options;
use crate::futures::tables::{Direction, Role};
use crate::futures::{Runtime, State};
use core::future::poll_fn;
use core::net::SocketAddr;

/// A UDP socket. Dropping it closes it, and so does a shutdown once its clients have gone.
///
/// One future can send while another receives. A second send or a second receive at the same time
/// is [`Error::Busy`].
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
pub struct DatagramSocket {
    socket: Socket,
    /// Each direction has room for one waiter, and a second would push the first out.
    in_use: [Word; 2],
}

struct Claim<'a>(&'a Word);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.set(0);
    }
}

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
        let socket = Socket::open(self, Role::Opened, |cx| {
            Ok(cx.bind_with(address, options, State(()))?)
        })?;
        Ok(DatagramSocket { socket, in_use: [Word::new(), Word::new()] })
    }
}

impl DatagramSocket {
    /// Receives one datagram straight into `buffer`. Dropping the wait loses none. An error that
    /// concerns one peer leaves the socket open.
    pub async fn receive<'b>(&self, buffer: &'b mut [u8]) -> Result<Datagram<'b>, Error> {
        let _claim = self.claim(Direction::Read)?;
        let received = poll_fn(|task| {
            self.socket.poll(task, Direction::Read, |_, cx| {
                unless(Error::WouldBlock, cx.core.receive_from(self.socket.id, buffer))
            })
        })
        .await?;
        Ok(Datagram::new(&buffer[..received.len], received))
    }

    /// Sends one datagram, waiting for room if need be.
    pub async fn send_to(&self, bytes: &[u8], receiver: SocketAddr) -> Result<(), Error> {
        let _claim = self.claim(Direction::Write)?;
        poll_fn(|task| {
            self.socket.poll(task, Direction::Write, |_, cx| {
                unless(Error::Full, cx.send_to(self.socket.id, bytes, receiver))
            })
        })
        .await
    }

    /// The address that it is bound to.
    pub fn local_address(&self) -> Result<SocketAddr, Error> {
        self.socket.local_address()
    }

    fn claim(&self, direction: Direction) -> Result<Claim<'_>, Error> {
        let word = &self.in_use[direction as usize];
        if word.set_if_zero(1) == 0 { Ok(Claim(word)) } else { Err(Error::Busy) }
    }
}
