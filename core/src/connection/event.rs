//! What passes between a connection and its handler.

use super::timeouts::Idle;
use super::transport::Received;
use crate::base::error::Error;
use crate::base::failure::Activity;
use crate::base::id::Id;
use core::net::SocketAddr;
use core::ops::Range;

/// A connection that a listener has accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accepted {
    pub(crate) id: Id,
    pub(crate) listener: Id,
    pub(crate) listener_name: &'static str,
    pub(crate) peer: Option<SocketAddr>,
}

impl Accepted {
    /// The new connection. It can be written to, paused or closed at once.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The listener that accepted it.
    pub fn listener(&self) -> Id {
        self.listener
    }

    /// That listener's [name](crate::Options::name).
    pub fn listener_name(&self) -> &'static str {
        self.listener_name
    }

    /// The peer's address. A Unix socket has none.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.peer
    }
}

/// A datagram that has arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Datagram<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) sender: SocketAddr,
    pub(crate) size: usize,
    #[cfg(feature = "std")]
    local: Option<core::net::IpAddr>,
}

impl<'a> Datagram<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8], received: Received) -> Self {
        let Received { sender, size, .. } = received;
        Self {
            bytes,
            sender,
            size,
            #[cfg(feature = "std")]
            local: received.local,
        }
    }

    /// Its bytes, which may be none.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Who sent it.
    pub fn sender(&self) -> SocketAddr {
        self.sender
    }

    /// The local address that it came to, on Linux. For an IPv4 broadcast or multicast that is the
    /// address of the interface. An IPv6 multicast has none.
    #[cfg(feature = "std")]
    pub fn local_ip(&self) -> Option<core::net::IpAddr> {
        self.local
    }

    /// Whether it was longer than the input limit, and the rest is lost.
    pub fn is_truncated(&self) -> bool {
        self.size > self.bytes.len()
    }
}

/// What a step has found. Ranges are in the transport's memory.
pub(crate) enum Event {
    /// Nothing yet: the next step will tell.
    Again,
    /// There may be input. Fetching it gives one of the events below, or none.
    Input,
    Accept(Accepted),
    Connect,
    Handshake,
    #[cfg(feature = "names")]
    Resolve,
    Read(Range<usize>),
    End(Range<usize>),
    #[cfg(feature = "std")]
    Exit(std::process::ExitStatus),
    HangUp,
    Readable,
    Datagram(Received),
    Writability(bool),
    Drained,
    Idle(Idle),
    Close(Option<Error>),
    /// Receiving or accepting has failed, and goes on.
    Fault(Error),
    /// The selector refuses a listener.
    Unwatchable(Error),
    /// It has room, and the readers that are blocked on it get their turns.
    Room,
}

impl Event {
    #[inline]
    pub fn activity_and_bytes(&self) -> (Activity, Range<usize>) {
        match self {
            Self::Read(bytes) => (Activity::Read, bytes.clone()),
            Self::End(rest) => (Activity::End, rest.clone()),
            Self::Datagram(received) => (Activity::Datagram, 0..received.len),
            Self::Accept(_) => (Activity::Accept, 0..0),
            Self::Connect => (Activity::Connect, 0..0),
            Self::Writability(_) => (Activity::Writability, 0..0),
            #[cfg(feature = "std")]
            Self::Exit(_) => (Activity::Exit, 0..0),
            Self::HangUp => (Activity::HangUp, 0..0),
            Self::Readable => (Activity::Readable, 0..0),
            Self::Handshake => (Activity::Handshake, 0..0),
            #[cfg(feature = "names")]
            Self::Resolve => (Activity::Resolve, 0..0),
            Self::Drained => (Activity::Drained, 0..0),
            Self::Idle(_) => (Activity::Idle, 0..0),
            Self::Close(_) => (Activity::Close, 0..0),
            Self::Again | Self::Input | Self::Fault(_) | Self::Room => (Activity::Receive, 0..0),
            Self::Unwatchable(_) => (Activity::Select, 0..0),
        }
    }
}

/// What a handler can ask of a connection, besides writing to it and closing it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Request {
    Pause,
    PauseWatching,
    Resume,
    Pull,
    EndInput,
    EndOutput,
    WatchDrain,
    CloseWhenQuiet,
    #[cfg(feature = "futures")]
    StayWhenQuiet,
}
