//! A layer between the buffers and the sockets, which changes the bytes on their way. TLS is one.

use super::sockets::Sockets;
use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::connection::options::Options;
use alloc::boxed::Box;
use core::any::Any;
use core::net::IpAddr;

/// Where a loop keeps its layer. [`Context::platform`](crate::Context::platform) finds it.
#[derive(Default)]
pub struct LayerSlot {
    /// The layer, once one is put in.
    pub layer: Option<Box<dyn Layer>>,
    /// How many keys the loop has.
    pub keys: usize,
}

/// Whom an outgoing stream was opened to.
#[derive(Clone, Copy, Debug)]
pub enum PeerName<'a> {
    /// A host, by the name that was looked up.
    Host(&'a str),
    /// An address.
    Address(IpAddr),
    /// A peer that has neither, as behind a Unix socket.
    Unknown,
}

/// Keeps a session for each stream whose [`Options`] ask for one. The methods that [`Sockets`] also
/// has keep its contract, on the plain bytes, and move their own through `below`.
pub trait Layer: Any + Send + Sync {
    /// Notes that a listener's connections are to have sessions.
    fn listen(&mut self, listener: Key, options: &Options) -> Result<(), Error>;

    /// Starts a session for a new connection if its listener asks for one. Returns whether it does.
    fn accept(&mut self, listener: Key, key: Key) -> Result<bool, Error>;

    /// Starts a session under a key that has none.
    fn begin(&mut self, key: Key, options: &Options, peer: PeerName<'_>) -> Result<(), Error>;

    /// For a stream that was plain until now: bytes that must leave as they are, before any other.
    fn send_first(&mut self, key: Key, plain: &[u8]);

    /// For a stream that was plain until now: bytes that it had already read, and that must be the
    /// start of the peer's handshake.
    fn receive_first(&mut self, key: Key, bytes: &[u8]) -> Result<(), Error>;

    /// Has a handshake wait for its next step, which can now be taken.
    fn enqueue(&mut self, key: Key, now: Instant);

    /// Whether any handshake waits for a step.
    fn has_waiting(&self) -> bool;

    /// The handshake whose turn it is, while this turn has time for more.
    fn next_waiting(&mut self, now: Instant) -> Option<Key>;

    /// Takes a handshake as far as it goes. Until it is over, that is [`Error::WouldBlock`].
    fn handshake(&mut self, below: &mut dyn Sockets, key: Key) -> Result<(), Error>;

    /// See [`Sockets::read`].
    fn read(&mut self, below: &mut dyn Sockets, key: Key, into: &mut [u8]) -> Result<usize, Error>;

    /// See [`Sockets::peek`].
    fn peek(&mut self, below: &mut dyn Sockets, key: Key, into: &mut [u8]) -> Result<usize, Error>;

    /// See [`Sockets::set_low_water`]. The mark applies to [`SessionStatus::has_input`].
    fn set_low_water(&mut self, below: &mut dyn Sockets, key: Key, bytes: usize);

    /// See [`Sockets::has_peer_ended`].
    fn has_peer_ended(&mut self, below: &mut dyn Sockets, key: Key) -> Result<bool, Error>;

    /// See [`Sockets::write`]. It may keep a little, to [flush](Self::flush) later.
    fn write(&mut self, below: &mut dyn Sockets, key: Key, bytes: &[u8]) -> Result<usize, Error>;

    /// Sends what it has kept, and returns how many bytes left.
    fn flush(&mut self, below: &mut dyn Sockets, key: Key) -> Result<usize, Error>;

    /// Says goodbye in its own way, and ends the socket's output once that has left.
    fn end_output(&mut self, below: &mut dyn Sockets, key: Key) -> Result<(), Error>;

    /// What the session holds.
    fn status(&self, key: Key) -> SessionStatus;

    /// Drops whatever it has under the key.
    fn forget(&mut self, key: Key);
}

/// What a session holds, which the selector cannot know of.
#[derive(Clone, Copy, Debug, Default)]
pub struct SessionStatus {
    /// A read would find plain bytes up to the low water mark, the end, or an error.
    pub has_input: bool,
    /// Part of a record has arrived, and the peer has yet to send the rest.
    pub has_partial_record: bool,
    /// Its handshake waits for its turn.
    pub is_waiting: bool,
    /// How many bytes wait for the socket to have room.
    pub unsent_bytes: usize,
}

impl SessionStatus {
    pub(super) fn is_idle(&self) -> bool {
        !self.has_input && !self.has_partial_record && self.unsent_bytes == 0
    }
}

impl core::fmt::Debug for LayerSlot {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("LayerSlot").field("keys", &self.keys).finish_non_exhaustive()
    }
}
