//! What the engine needs from a platform.

mod status;
mod values;

pub use self::status::*;
pub use self::values::*;

use super::memory::Memory;
use super::options::Options;
use super::room::{Prepared, Room};
use crate::base::error::{ConfigError, Error};
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::metrics::Metrics;
use crate::reactor::selector::Selector;
use core::any::Any;
use core::net::{IpAddr, SocketAddr};
use core::ops::Range;

/// Calls its argument with each slice of one write.
pub type Produce<'a> = &'a mut dyn FnMut(&mut dyn FnMut(&[u8]));

/// Moves bytes for the engine, and owns every buffer that they wait in.
///
/// There are two: [`BareMetal`](crate::bare_metal::BareMetal), over devices that have rings, and
/// with `alloc` `Buffered`, over sockets that share a pool. A port usually builds on one of those.
/// The defaults are those of a platform that has no connections at all.
///
/// No call blocks. Keys come from the engine. The methods that only the turn calls need
/// `Self: Sized`, so that firmware links them only if it has connections.
#[expect(unused_variables, reason = "the names are for the docs")]
pub trait Transport: Selector {
    /// Whether it can have connections at all. If not, no code for them is linked.
    fn has_connections() -> bool
    where
        Self: Sized,
    {
        true
    }

    /// Whether it can have datagram sockets. If not, no code for them is linked.
    fn has_datagrams() -> bool
    where
        Self: Sized,
    {
        false
    }

    /// Takes its buffers and tables when the loop is built, and settles the two limits.
    fn prepare(&mut self, room: &mut Room) -> Result<Prepared, ConfigError>
    where
        Self: Sized,
    {
        Err(ConfigError::new("connections", "cannot be had on this platform"))
    }

    /// Opens something under an unused key. On an error the key stays unused.
    fn open(&mut self, key: Key, open: Open<'_>, options: &Options) -> Result<Medium, Error> {
        Err(Error::Unsupported)
    }

    /// Puts a listener's next client under an unused key. [`Error::ConnectionReset`] means that
    /// only this client failed. Any other error but [`Error::WouldBlock`] pauses the listener.
    fn accept(&mut self, listener: Key, key: Key) -> Result<Arrival, Error> {
        Err(Error::Unsupported)
    }

    /// How the lookup ended: the number of addresses put in `addresses`, the best first.
    #[cfg(feature = "names")]
    fn finish_lookup(&mut self, key: Key, addresses: &mut [IpAddr]) -> Result<usize, Error>
    where
        Self: Sized,
    {
        Err(Error::Unsupported)
    }

    /// Fills in the interface of each address that the lookup has found, where it has one.
    #[cfg(feature = "std")]
    fn lookup_scopes(&mut self, key: Key, scopes: &mut [u32])
    where
        Self: Sized,
    {
    }

    /// Replaces the lookup or the connect under `key` with a connect to `address`, and keeps what
    /// was written. The key stays in use even on an error.
    #[cfg(feature = "names")]
    fn redial(
        &mut self,
        key: Key,
        address: SocketAddr,
        options: &super::options::SocketOptions,
    ) -> Result<(), Error>
    where
        Self: Sized,
    {
        Err(Error::Unsupported)
    }

    /// Sends what was written, acts on what is wanted, and says how the connection stands.
    fn settle(&mut self, key: Key, wants: Wants, memory: &mut Memory<'_>) -> Status {
        unreachable!("only a key that was opened is settled")
    }

    /// The first part of settling an open connection for a [`Flush`](Occasion::Flush), or
    /// [`Early`](Occasion::Early): it sends what was written. If that leaves the connection
    /// [idle](Status::IDLE), it returns whether output has moved. After `None` the engine settles it.
    fn send(&mut self, key: Key, occasion: Occasion, memory: &mut Memory<'_>) -> Option<bool> {
        None
    }

    /// Fetches a stream's input for an offer.
    fn input(&mut self, key: Key, ask: Ask, memory: &mut Memory<'_>) -> Input
    where
        Self: Sized,
    {
        Input::Nothing
    }

    /// The handler has taken the first `taken` of the `offered` bytes, and the rest must come
    /// again. `awaits_rest` says that it took none, and waits for the rest of a frame.
    fn consume(
        &mut self,
        key: Key,
        offered: Range<usize>,
        taken: usize,
        awaits_rest: bool,
        memory: &mut Memory<'_>,
    ) where
        Self: Sized,
    {
    }

    /// Moves input to a buffer that is not empty, starting with what an offer had left. Zero is the
    /// end of input. Any error but [`Error::WouldBlock`] and [`Error::DamagedInput`] ends the stream.
    fn read(
        &mut self,
        key: Key,
        buffer: &mut [u8],
        memory: &mut Memory<'_>,
    ) -> Result<usize, Error> {
        Err(Error::Unsupported)
    }

    /// Takes what fits. Returns how much that was, and how many bytes it holds now. A failure shows
    /// in the next [`Status`].
    fn write_some(&mut self, key: Key, bytes: &[u8], memory: &mut Memory<'_>) -> (usize, usize) {
        (0, 0)
    }

    /// Takes all of `len` bytes, which are within the output limit, and returns how many it holds
    /// now. With no room it takes none, and starts to wait for that much.
    fn write(
        &mut self,
        key: Key,
        len: usize,
        produce: Produce<'_>,
        memory: &mut Memory<'_>,
    ) -> Option<usize> {
        None
    }

    /// Sends what it can of a range of a file without copying it, behind all earlier writes, and
    /// moves the range's start. Returns whether the rest, if any, is to be copied instead.
    #[cfg(feature = "std")]
    fn send_file(
        &mut self,
        key: Key,
        file: &std::fs::File,
        range: &mut Range<u64>,
        memory: &mut Memory<'_>,
    ) -> bool {
        true
    }

    /// The handler relays all of the `offered` bytes of `from`. If the transport has moved them to
    /// `to` itself, perhaps with more, this is how many bytes `to` holds now.
    fn splice(
        &mut self,
        from: Key,
        to: Key,
        offered: usize,
        memory: &mut Memory<'_>,
    ) -> Option<usize> {
        None
    }

    /// How many written bytes it holds.
    fn queued_bytes(&self, key: Key) -> usize {
        0
    }

    /// Whether its reading or writing waits for the transport itself, and not for its peer.
    fn is_held_up(&self, key: Key) -> bool {
        false
    }

    /// If bytes that have been sent are still on their way out, when to ask again.
    fn undelivered(&mut self, key: Key) -> Option<Instant> {
        None
    }

    /// Whether bytes may be on their way out though [`undelivered`](Self::undelivered) tells of none.
    fn hides_delivery(&mut self, key: Key) -> bool {
        false
    }

    /// When the peer last took bytes that had been sent, if the transport can tell. A slow reader
    /// can do that for a long time before its stream turns writable again.
    fn last_delivery(&mut self, key: Key) -> Option<Instant>
    where
        Self: Sized,
    {
        None
    }

    /// Whether a closed socket goes on delivering when the loop has ended, as a kernel's does.
    fn outlives_loop(&self) -> bool {
        false
    }

    /// How the child process ended, if the stream whose end has been read stands for one.
    #[cfg(feature = "std")]
    fn exit_status(&mut self, key: Key) -> Option<std::process::ExitStatus>
    where
        Self: Sized,
    {
        None
    }

    /// Closes a key, which is not being watched. Returns whether it has lost any output.
    fn end(&mut self, key: Key, how: End, memory: &mut Memory<'_>) -> bool {
        false
    }

    /// One of a key's addresses.
    fn address(&mut self, key: Key, side: Side) -> Result<SocketAddr, Error> {
        Err(Error::Unsupported)
    }

    /// Receives one datagram. An error concerns one peer, and leaves the socket open.
    fn receive_from(&mut self, key: Key, buffer: &mut [u8]) -> Result<Received, Error> {
        Err(Error::Unsupported)
    }

    /// Sends one datagram, whole or not at all, from the address `local` if one is given. After
    /// [`Error::WouldBlock`] a [`Status`] tells when there is room.
    fn send_to(
        &mut self,
        key: Key,
        bytes: &[u8],
        local: Option<IpAddr>,
        receiver: SocketAddr,
    ) -> Result<(), Error> {
        Err(Error::Unsupported)
    }

    /// Starts a handshake on an open socket, which is [`Link::Handshaking`] until that is over.
    #[cfg(feature = "tls")]
    fn start_tls(
        &mut self,
        key: Key,
        options: &Options,
        memory: &mut Memory<'_>,
    ) -> Result<(), Error> {
        Err(Error::Unsupported)
    }

    /// A key whose wait for memory is over, and that must be settled.
    fn next_unblocked(&mut self, memory: &mut Memory<'_>) -> Option<Key>
    where
        Self: Sized,
    {
        None
    }

    /// Whether it has costly work of its own to [`catch_up`](Self::catch_up) on.
    fn is_behind(&self) -> bool
    where
        Self: Sized,
    {
        false
    }

    /// Does one piece of that work if this turn has time for it, and returns the key concerned.
    fn catch_up(&mut self, memory: &mut Memory<'_>) -> Option<Key>
    where
        Self: Sized,
    {
        None
    }

    /// How many written bytes it has dropped since the last call.
    fn take_dropped_bytes(&mut self) -> usize
    where
        Self: Sized,
    {
        0
    }

    /// Fills in the metrics of its buffers.
    fn measure(&self, metrics: &mut Metrics) {}

    /// What [`Context::platform`](crate::Context::platform) looks in, after the transport itself:
    /// the sockets under it, and the place for a layer between the two.
    fn parts(&mut self) -> [Option<&mut dyn Any>; 2] {
        [None, None]
    }
}
