//! What the buffering needs from an operating system, or from a simulation of one.

use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::connection::options::SocketOptions;
use crate::connection::transport::{Medium, Open, Received, Side};
use crate::reactor::selector::Selector;
use core::net::{IpAddr, SocketAddr};

/// How many bytes a stream's own buffer would take in writes that follow each other at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WriteRoom {
    /// What it takes now.
    pub now: usize,
    /// What it takes once its peer has read all that it holds.
    pub when_empty: usize,
}

impl WriteRoom {
    /// One with these two figures.
    pub const fn new(now: usize, when_empty: usize) -> Self {
        Self { now, when_empty }
    }
}

/// Plain sockets, pipes and terminals, for [`Buffered`](super::Buffered) to make a transport of.
///
/// No call blocks: one that cannot proceed returns [`Error::WouldBlock`], and the key is reported
/// ready once it can. A failed stream is both readable and writable. Input that arrived before a
/// failure is still returned ahead of it, where the system keeps it. [`Selector::detach`] closes a
/// key, and the system goes on delivering what was written.
///
/// When the pool is short, bytes stay in the streams' own buffers, so that no connection has to wait
/// for another. [`peek`](Self::peek), [`set_low_water`](Self::set_low_water),
/// [`has_peer_ended`](Self::has_peer_ended) and [`write_room`](Self::write_room) serve that. The
/// less those can tell, the sooner connections wait for the pool, but no byte is lost.
pub trait Sockets: Selector {
    /// Opens something under an unused key. On an error the key stays unused. The key of a connect
    /// becomes writable when that has ended either way.
    fn open(&mut self, key: Key, open: Open<'_>, options: &SocketOptions) -> Result<Medium, Error>;

    /// Puts a listener's next connection under an unused key, and returns its peer's address if it
    /// has one. The errors are those of [`Transport::accept`](crate::port::Transport::accept).
    fn accept(&mut self, listener: Key, key: Key) -> Result<Option<SocketAddr>, Error>;

    /// How the connect ended. It must not succeed before the connection is established.
    fn finish_connect(&mut self, key: Key) -> Result<(), Error>;

    /// How the lookup ended: the number of addresses put in `addresses`, the best first.
    fn finish_lookup(&mut self, key: Key, addresses: &mut [IpAddr]) -> Result<usize, Error>;

    /// Fills in the interface of each address that the lookup has found, where it has one.
    #[cfg(feature = "std")]
    fn lookup_scopes(&mut self, _key: Key, _scopes: &mut [u32]) {}

    /// Reads into a buffer that is not empty. Zero is the end of input. Any error but
    /// [`Error::WouldBlock`] and, on a [`Medium::Device`], [`Error::DamagedInput`] ends the stream.
    fn read(&mut self, key: Key, buffer: &mut [u8]) -> Result<usize, Error>;

    /// Whether a stream that is no [`Medium::Socket`] can be peeked too.
    fn can_peek(&mut self, _key: Key) -> bool {
        false
    }

    /// Like [`read`](Self::read), but leaves the bytes in place. It returns all that has arrived and
    /// fits, and reads that follow can take as much without waiting.
    fn peek(&mut self, key: Key, buffer: &mut [u8]) -> Result<usize, Error>;

    /// Asks that a stream count as readable only while it holds at least `bytes`, can hold no more,
    /// or its peer has ended or failed. A new key has a mark of 1. The mark changes nothing else,
    /// and a stream that has none ignores it.
    fn set_low_water(&mut self, key: Key, bytes: usize);

    /// Whether the end of input waits behind the bytes that have arrived, or an error if the stream
    /// has failed. It takes neither bytes nor the error: reads still get both.
    fn has_peer_ended(&mut self, key: Key) -> Result<bool, Error>;

    /// Writes some of `bytes`, which is not empty. Writing fewer means that there is no more room.
    fn write(&mut self, key: Key, bytes: &[u8]) -> Result<usize, Error>;

    /// Like [`write`](Self::write), with `len` bytes of a file from the offset `at`. After zero, or
    /// any error but [`Error::WouldBlock`], the loop reads and writes the bytes itself.
    #[cfg(feature = "std")]
    fn send_file(
        &mut self,
        _key: Key,
        _: &std::fs::File,
        _at: u64,
        _len: usize,
    ) -> Result<usize, Error> {
        Err(Error::Unsupported)
    }

    /// Whether it has [`splice`](Self::splice).
    fn can_splice(&mut self) -> bool {
        false
    }

    /// Takes bytes that have arrived at one socket, up to the length of `unsent`, and writes them to
    /// another without copying. Returns how many it took, and the outcome of the write. Those that
    /// were not written are put in `unsent`. With `None` it has taken nothing.
    fn splice(
        &mut self,
        _from: Key,
        _to: Key,
        _unsent: &mut [u8],
    ) -> Option<(usize, Result<usize, Error>)> {
        None
    }

    /// How much can be written without a short write, if the system can tell. Guess low: a
    /// connection that takes less than it promised may have to be aborted. A stream that has failed
    /// still has room, so that the write finds the error. A write of `wanted` bytes is at hand, and
    /// a buffer that can grow to hold it should.
    fn write_room(&mut self, key: Key, wanted: usize) -> Option<WriteRoom>;

    /// Tells the peer of a [`Medium::Socket`] that nothing follows what was written.
    fn end_output(&mut self, key: Key) -> Result<(), Error>;

    /// Makes the detach that follows drop undelivered output, and reset the peer.
    fn abandon(&mut self, key: Key);

    /// If written bytes are still on their way out, when to ask again: a time in the future.
    fn undelivered(&mut self, key: Key) -> Option<Instant>;

    /// Whether bytes may be on their way out though [`undelivered`](Self::undelivered) tells of none.
    fn hides_delivery(&mut self, _: Key) -> bool {
        false
    }

    /// How many written bytes [`abandon`](Self::abandon) would drop, as far as the system tells.
    fn undelivered_bytes(&mut self, key: Key) -> usize;

    /// When the peer last took bytes that had been written, if the system can tell.
    fn last_delivery(&mut self, key: Key) -> Option<Instant>;

    /// How the child process ended, if the stream whose end has been read stands for one.
    #[cfg(feature = "std")]
    fn exit_status(&mut self, _key: Key) -> Option<std::process::ExitStatus> {
        None
    }

    /// One of a key's addresses.
    fn address(&mut self, key: Key, side: Side) -> Result<SocketAddr, Error>;

    /// Receives one datagram. An error concerns one peer, and leaves the socket open.
    fn receive_from(&mut self, key: Key, buffer: &mut [u8]) -> Result<Received, Error>;

    /// Sends one datagram, whole or not at all, from the address `local` if one is given.
    fn send_to(
        &mut self,
        key: Key,
        bytes: &[u8],
        local: Option<IpAddr>,
        receiver: SocketAddr,
    ) -> Result<(), Error>;
}
