//! What the engine needs from a platform.

use super::endpoint::Endpoint;
use super::memory::Memory;
use super::options::Options;
use super::room::{Prepared, Room};
use crate::base::error::{ConfigError, Error};
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::metrics::Metrics;
use crate::reactor::keys::{Interest, Ready};
use crate::reactor::selector::Selector;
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

/// Why a connection is settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// The selector has reported it. Send only if it is writable.
    Ready(Ready),
    /// The end of a turn. Send.
    Flush,
    /// Ahead of the flush. Send, but leave the end of a connect for later.
    Early,
    /// A poll is due. Send, and look for what no event would tell.
    Poll,
    /// The same before a timeout is judged. Also find what has arrived and left since the select.
    Overdue,
    /// A callback has run since the last time. Send nothing.
    Look,
}

/// What the engine wants of a connection's input, until it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// It calls [`Transport::input`] when there is some.
    Offers,
    /// It wants to hear when there is some, and calls [`Transport::read`].
    Pulls,
    /// The same, but it has heard already.
    PullsLater,
    /// Only to hear of the peer's end.
    HangUp,
    /// Nothing for now.
    Later,
    /// Nothing any more, not even what was left.
    Never,
    /// The same, and it is closing: drop what arrives.
    Discard,
}

/// What the engine wants of a connection's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writing {
    /// More may be written.
    More,
    /// Once all has left, tell the peer that nothing follows.
    End,
    /// The same, and it is closing: with nothing to send, a connect need not be finished.
    Close,
    /// Send what there is, but do not tell the peer of an end. A reset follows.
    Break,
}

/// What the engine says when it [settles](Transport::settle) a connection.
#[derive(Clone, Copy, Debug)]
pub struct Wants {
    /// Why now.
    pub occasion: Occasion,
    /// What it wants of the input.
    pub input: Reading,
    /// What it wants of the output.
    pub output: Writing,
    /// A refused write is about to come again, so room that was found for it must be kept.
    pub keeps_room: bool,
    /// Other connections wait for this one to have room.
    pub is_awaited: bool,
}

/// Whether a stream reaches its peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// Its connect is under way.
    Connecting,
    /// It is connected, and its handshake is under way.
    Handshaking,
    /// It does.
    Open,
    /// Its connect or a send has failed. Input that had arrived can still be had.
    Failed(Error),
    /// Its handshake has failed, and the peer has been sent the reason. A reset could overtake that.
    Refused(Error),
}

/// How a connection's input stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inflow {
    /// There is nothing to tell.
    Awaited,
    /// It has the start of a frame.
    Partial,
    /// It has something for the handler, of which the selector may not tell.
    Arrived,
    /// It waits for the transport's own memory or time, and not for its peer.
    HeldUp,
    /// It is not being read, and keeps memory that others wait for.
    Hoarded,
    /// The peer has ended or failed, as [`Reading::HangUp`] asked to hear.
    HungUp,
    /// It has just dropped so many bytes, and more may come. To close now would reset the peer,
    /// which could lose the last reply.
    Discarding(u16),
}

/// How a connection's output stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outflow {
    /// Nothing waits.
    Sent,
    /// Nothing waits, and nothing more will be sent.
    Ended,
    /// Bytes, or a refused write, wait for the peer.
    WaitsForPeer,
    /// A refused write waits for the transport's own memory.
    HeldUp,
}

/// What a transport answers when a connection is [settled](Transport::settle).
#[derive(Clone, Copy, Debug)]
pub struct Status {
    /// Whether it reaches its peer.
    pub link: Link,
    /// How its input stands.
    pub input: Inflow,
    /// How its output stands.
    pub output: Outflow,
    /// What the selector must watch it for.
    pub interest: Interest,
    /// No event will come for what it waits for, so it needs an [`Occasion::Poll`] now and then.
    pub polls: bool,
    /// Output has moved since the last status.
    pub has_sent: bool,
    /// A write that was refused is worth trying again.
    pub has_room: bool,
    /// Other connections wait for memory that is held on its account.
    pub is_in_the_way: bool,
    /// How many written bytes it holds.
    pub queued: usize,
}

impl Status {
    /// That of an open connection which holds nothing, and is watched for input.
    pub const IDLE: Self = Self {
        link: Link::Open,
        input: Inflow::Awaited,
        output: Outflow::Sent,
        interest: Interest::READ,
        polls: false,
        has_sent: false,
        has_room: true,
        is_in_the_way: false,
        queued: 0,
    };

    /// Whether it is [`IDLE`](Self::IDLE), but perhaps for having sent.
    #[inline(always)]
    pub(super) fn is_idle(&self) -> bool {
        matches!((self.link, self.input, self.output), (Link::Open, Inflow::Awaited, Outflow::Sent))
            && self.interest == Interest::READ
            && !self.polls
    }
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
