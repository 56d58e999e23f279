//! The arguments and results of a transport's other calls.

#[cfg(doc)]
use super::{Link, Memory, Status, Transport};
use crate::base::error::Error;
use crate::connection::endpoint::Endpoint;
use core::any::Any;
use core::net::{IpAddr, SocketAddr};
use core::ops::Range;

/// What to open.
#[derive(Debug)]
#[non_exhaustive]
pub enum Open<'a> {
    /// A listener.
    Listen(Endpoint<'a>),
    /// The start of a connect.
    Connect(Endpoint<'a>),
    /// A datagram socket.
    Bind(SocketAddr),
    /// Something already open: an `Option` of some [`Source`](crate::port::Source).
    Adopt(&'a mut dyn Any),
    /// The start of a lookup of a host name. The key becomes readable when that has ended either
    /// way. The engine does the rest of a connect by name, so a transport never sees one.
    Resolve(&'a str),
}

/// What a transport has opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Medium {
    /// A stream socket, whose peer learns of the end of output.
    #[default]
    Socket,
    /// A two-way stream that has no such signal, such as a serial port.
    Device,
    /// A stream that can only be read, such as one end of a pipe.
    Reader,
    /// A stream that can only be written.
    Writer,
    /// A datagram socket.
    Datagrams,
    /// A listener.
    Listener,
}

/// A datagram that a transport has received.
#[derive(Clone, Copy, Debug)]
pub struct Received {
    pub(crate) len: usize,
    pub(crate) sender: SocketAddr,
    pub(crate) size: usize,
    #[cfg(feature = "std")]
    pub(crate) local: Option<core::net::IpAddr>,
}

impl Received {
    /// `len` bytes are in the buffer. `size` is how many the datagram had.
    pub const fn new(len: usize, sender: SocketAddr, size: usize) -> Self {
        Self {
            len,
            sender,
            size,
            #[cfg(feature = "std")]
            local: None,
        }
    }

    /// Adds the local address that it came to, if that is known.
    #[cfg(feature = "std")]
    pub const fn at(self, local: Option<core::net::IpAddr>) -> Self {
        Self { local, ..self }
    }
}

/// A client that a transport has accepted.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// Its address, if it has one.
    pub peer: Option<SocketAddr>,
    /// Whether it starts out [`Link::Handshaking`].
    pub has_handshake: bool,
}

/// Why input is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ask {
    /// The selector or a [`Status`] has said that there is some.
    Readable,
    /// A deadline has come, and there may be none.
    Deadline,
    /// What the handler left is to be offered again, even with nothing new behind it.
    Again,
}

/// What a stream has for its handler. Ranges are in the loop's [`Memory`].
#[derive(Clone, Debug)]
pub enum Input {
    /// Nothing new.
    Nothing,
    /// What the handler left, and what has come since. [`Transport::consume`] follows.
    Bytes {
        /// Where they are.
        range: Range<usize>,
        /// Whether any of them has only just arrived.
        is_news: bool,
        /// Whether to ask again at once.
        has_more: bool,
    },
    /// The end of input, with what the handler had left.
    End(Range<usize>),
    /// A serial line has lost or damaged input, and goes on.
    Damaged,
    /// The stream has failed, and all that had arrived is delivered.
    Failed(Error),
}

/// How a key is given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// In order.
    Close,
    /// Output is dropped, and the peer is reset.
    Abort,
    /// The same at the loop's end, which also counts what the system drops.
    Cut,
}

/// Which address of a key is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The one that it is bound to.
    Local,
    /// The one that it is connected to.
    Peer,
    /// The one from which a datagram socket that is bound to every address would send to this one.
    Toward(IpAddr),
}
