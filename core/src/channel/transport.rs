//! What the loop needs from a platform.

use super::endpoint::Endpoint;
use super::options::SocketOptions;
use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::reactor::selector::Selector;
use core::any::Any;
use core::net::SocketAddr;

/// What to open.
#[derive(Debug)]
#[non_exhaustive]
pub enum Open<'a> {
    /// A listener.
    Listen(Endpoint<'a>),
    /// The start of a connect. The key becomes writable when the connect has ended either way.
    Connect(Endpoint<'a>),
    /// A datagram socket.
    Bind(SocketAddr),
    /// Something already open: an `Option` of some [`Source`](crate::port::Source).
    Adopt(&'a mut dyn Any),
    /// The start of a lookup of a host name. The key becomes readable when that has ended either
    /// way. The loop does the rest of a connect by name, so a transport never sees one.
    Resolve(&'a str),
}

/// What a transport has opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Medium {
    /// A stream socket. It can be peeked, and its peer learns of the end of output.
    #[default]
    Socket,
    /// A two-way stream that can do neither, such as a serial port.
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
    pub(crate) truncated: bool,
    #[cfg(feature = "std")]
    pub(crate) local: Option<core::net::IpAddr>,
}

impl Received {
    /// `len` bytes are in the buffer. `truncated` says that the datagram had more.
    pub const fn new(len: usize, sender: SocketAddr, truncated: bool) -> Self {
        Self {
            len,
            sender,
            truncated,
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

/// How many bytes a stream's own buffer would take in writes that follow each other at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WriteRoom {
    pub(crate) now: usize,
    pub(crate) when_empty: usize,
}

impl WriteRoom {
    /// The stream takes `now` bytes, and `when_empty` once its peer has read all that it holds.
    pub const fn new(now: usize, when_empty: usize) -> Self {
        Self { now, when_empty }
    }
}

/// Moves bytes for the loop.
///
/// No call blocks: one that cannot proceed returns [`Error::WouldBlock`], and the key is reported
/// ready once it can. A failed stream is both readable and writable. Input that arrived before a
/// failure is still returned ahead of it, where the platform keeps it. Keys come from the loop,
/// and [`Selector::detach`] closes one, delivering what was written if it can.
///
/// When the buffer pool is short, the loop leaves bytes in the streams' own buffers, so that no
/// connection has to wait for another. [`set_low_water`](Self::set_low_water),
/// [`has_peer_ended`](Self::has_peer_ended) and [`write_room`](Self::write_room) serve that. With
/// their defaults no byte is lost either, but connections wait for the pool sooner.
pub trait Transport: Selector {
    /// Opens something under an unused key. On an error the key stays unused.
    fn open(&mut self, key: Key, open: Open<'_>, options: &SocketOptions) -> Result<Medium, Error>;

    /// Puts a listener's next connection, a [`Medium::Socket`], under an unused key, and returns
    /// its peer's address if it has one. [`Error::ConnectionReset`] means that only this connection
    /// failed. Any other error pauses the listener for a while.
    fn accept(&mut self, listener: Key, key: Key) -> Result<Option<SocketAddr>, Error>;

    /// How the connect ended. It must not succeed before the connection is established.
    fn finish_connect(&mut self, key: Key) -> Result<(), Error>;

    /// How the lookup ended: the number of addresses put in `addresses`, the best first.
    #[cfg(feature = "names")]
    fn finish_lookup(
        &mut self,
        key: Key,
        addresses: &mut [core::net::IpAddr],
    ) -> Result<usize, Error> {
        let _ = (key, addresses);
        Err(Error::Unsupported)
    }

    /// Room for the loop's notes: an entry for each lookup or connect by name that may be under
    /// way. They start as `None`, and only the loop changes them.
    #[cfg(feature = "names")]
    fn dials(&mut self) -> &mut [Option<super::dial::Dial>] {
        &mut []
    }

    /// Reads into a buffer that is not empty. Zero is the end of input. Any error but
    /// [`Error::WouldBlock`] and, on a [`Medium::Device`], [`Error::DamagedInput`] ends the stream.
    fn read(&mut self, key: Key, buffer: &mut [u8]) -> Result<usize, Error>;

    /// Like [`read`](Self::read) on a [`Medium::Socket`], but leaves the bytes in place. It returns
    /// all that has arrived and fits, and reads that follow can take as much without waiting.
    fn peek(&mut self, key: Key, buffer: &mut [u8]) -> Result<usize, Error>;

    /// Writes some of `bytes`, which is not empty. Writing fewer means that there is no more room.
    fn write(&mut self, key: Key, bytes: &[u8]) -> Result<usize, Error>;

    /// Like [`write`](Self::write), with `len` bytes of a file from the offset `at`. After zero, or
    /// any error but [`Error::WouldBlock`], the loop reads and writes the bytes itself.
    #[cfg(feature = "std")]
    fn send_file(
        &mut self,
        key: Key,
        file: &std::fs::File,
        at: u64,
        len: usize,
    ) -> Result<usize, Error> {
        let _ = (key, file, at, len);
        Err(Error::Unsupported)
    }

    /// How the child process ended, if the stream whose end has been read stands for one.
    #[cfg(feature = "std")]
    fn exit_status(&mut self, key: Key) -> Option<std::process::ExitStatus> {
        let _ = key;
        None
    }

    /// Tells the peer of a [`Medium::Socket`] that nothing follows what was written.
    fn end_output(&mut self, key: Key) -> Result<(), Error>;

    /// Makes the detach that follows drop undelivered output, and reset the peer.
    fn abandon(&mut self, key: Key);

    /// If written bytes are still on their way out, when to ask again: a time in the future.
    fn undelivered(&mut self, key: Key) -> Option<Instant> {
        let _ = key;
        None
    }

    /// How many written bytes [`abandon`](Self::abandon) would drop, if the transport can tell.
    fn undelivered_bytes(&mut self, key: Key) -> usize {
        let _ = key;
        0
    }

    /// Whether a detached socket goes on delivering when the loop has ended, as a kernel's does. If
    /// not, every close waits for [`undelivered`](Self::undelivered).
    fn outlives_loop(&self) -> bool {
        true
    }

    /// Asks that a [`Medium::Socket`] count as readable only while it holds at least `bytes`, can
    /// hold no more, or its peer has ended or failed. A new key has a mark of 1. The mark changes
    /// nothing else, and a transport that has none ignores it.
    fn set_low_water(&mut self, key: Key, bytes: usize) {
        let _ = (key, bytes);
    }

    /// Whether the end of input waits behind the bytes that have arrived, or an error if the stream
    /// has failed. It takes neither bytes nor the error: reads still get both. The default sees
    /// only an end that has no bytes in front of it.
    fn has_peer_ended(&mut self, key: Key) -> Result<bool, Error> {
        match self.peek(key, &mut [0]) {
            Err(Error::WouldBlock | Error::Unsupported) => Ok(false),
            peeked => peeked.map(|count| count == 0),
        }
    }

    /// How much can be written without a short write, if the transport can tell. Guess low: a
    /// connection that takes less than it promised may have to be aborted. A stream that has failed
    /// still has room, so that the write finds the error.
    fn write_room(&mut self, key: Key) -> Option<WriteRoom> {
        let _ = key;
        None
    }

    /// When the peer last took bytes that had been written, if the transport can tell. A slow
    /// reader can do that for a long time before its stream turns writable again.
    fn last_delivery(&mut self, key: Key) -> Option<Instant> {
        let _ = key;
        None
    }

    /// The address that the key is bound to.
    fn local_address(&mut self, key: Key) -> Result<SocketAddr, Error>;

    /// The address that the key is connected to.
    fn peer_address(&mut self, key: Key) -> Result<SocketAddr, Error>;

    /// Receives one datagram. An error concerns one peer, and leaves the socket open.
    fn receive_from(&mut self, key: Key, buffer: &mut [u8]) -> Result<Received, Error> {
        let _ = (key, buffer);
        Err(Error::Unsupported)
    }

    /// Sends one datagram, whole or not at all.
    fn send_to(&mut self, key: Key, bytes: &[u8], receiver: SocketAddr) -> Result<(), Error> {
        let _ = (key, bytes, receiver);
        Err(Error::Unsupported)
    }

    /// The same, from one of the machine's addresses.
    #[cfg(feature = "std")]
    fn send_from(
        &mut self,
        key: Key,
        bytes: &[u8],
        local: core::net::IpAddr,
        receiver: SocketAddr,
    ) -> Result<(), Error> {
        let _ = (key, bytes, local, receiver);
        Err(Error::Unsupported)
    }
}
