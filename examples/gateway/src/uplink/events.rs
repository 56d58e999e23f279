//! What an uplink logs and counts.

use super::Poll;
use core::fmt;
use core::time::Duration;
use ioratio_core::Error;

pub(super) const KINDS: usize = 8;

/// Something that happened to an uplink whose connections fail with `E`. It displays as a log line.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a, E> {
    /// The broker has accepted the uplink.
    Connected,
    /// A connection has failed, or could not be made.
    Disconnected {
        /// Why.
        cause: &'a Cause<E>,
        /// When the next is tried.
        retry_in: Duration,
    },
    /// A poll gave no reading.
    PollFailed {
        /// Which.
        poll: Poll,
        /// The device's or the gateway's exception. With none, the reply had another length.
        exception: Option<u8>,
    },
    /// A poll did not reach the gateway: the loop has no shared one, or its task queue is full.
    NoGateway(Error),
    /// The queue was full, so its oldest reading was dropped.
    Dropped,
    /// The broker will not take a message, so it was dropped.
    Rejected(&'a Cause<E>),
    /// The broker has refused a message for its quota. It is sent again in a second.
    OverQuota,
    /// The loop shuts down with this many readings that the broker has not confirmed.
    Unpublished(usize),
}

/// What went wrong with the broker.
#[derive(Debug)]
#[non_exhaustive]
pub enum Cause<E> {
    /// The connection failed.
    Connection(E),
    /// The broker ended it, or left a keep-alive unanswered.
    Closed,
    /// The server hung up while the connection was being made, as a plain port does in a TLS
    /// handshake.
    NoTls,
    /// It hung up on MQTT's first packet, as a TLS port does with a plain connection.
    NotAccepted,
    /// The broker took too long to accept the uplink, or to confirm a message.
    TimedOut,
    /// The broker said no, with this reason code of MQTT 5.
    Refused(u8),
    /// A message is larger than the broker allows.
    TooLarge,
    /// The broker breaks the rules of MQTT 5, or has no QoS 1.
    Protocol,
}

impl<E> From<minimq::Error<E>> for Cause<E> {
    fn from(error: minimq::Error<E>) -> Self {
        use minimq::{Error, PeerError, ResourceError};
        match error {
            Error::Transport(error) => Self::Connection(error),
            Error::Disconnected | Error::WriteZero => Self::Closed,
            Error::Peer(PeerError::Rejected(reason)) => Self::Refused(reason.into()),
            Error::Resource(ResourceError::PacketTooLarge) => Self::TooLarge,
            _ => Self::Protocol,
        }
    }
}

impl<E> Event<'_, E> {
    /// Below [`KINDS`].
    pub(super) fn kind(&self) -> usize {
        match self {
            Self::Connected => 0,
            Self::Disconnected { .. } => 1,
            Self::PollFailed { .. } => 2,
            Self::NoGateway(_) => 3,
            Self::Dropped => 4,
            Self::Rejected(_) => 5,
            Self::OverQuota => 6,
            Self::Unpublished(_) => 7,
        }
    }
}

impl<E: fmt::Display> fmt::Display for Event<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connected => f.write_str("connected"),
            Self::Disconnected { cause, retry_in } => {
                write!(f, "{cause}; will try again in {} ms", retry_in.as_millis())
            }
            Self::PollFailed { poll, exception: Some(code) } => {
                write!(f, "poll {poll} got exception {code:#04X}")
            }
            Self::PollFailed { poll, .. } => write!(f, "poll {poll} got a reply of another length"),
            Self::NoGateway(cause) => write!(f, "cannot reach the gateway: {cause}"),
            Self::Unpublished(count) => write!(f, "stopping with {count} readings unpublished"),
            Self::Dropped => f.write_str("the queue is full; dropped its oldest reading"),
            Self::Rejected(cause) => write!(f, "dropped a message: {cause}"),
            Self::OverQuota => f.write_str("over the broker's quota; will send that again"),
        }
    }
}

impl<E: fmt::Display> fmt::Display for Cause<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Connection(error) => return error.fmt(f),
            Self::Closed => "the broker has gone",
            Self::NoTls => "the server hung up in the TLS handshake; does this port speak TLS?",
            Self::NotAccepted => {
                "the server hung up at once; does this port need TLS, or lack MQTT 5?"
            }
            Self::TimedOut => "the broker does not answer",
            Self::Refused(0x86) => "the broker refuses the user name or the password",
            Self::Refused(0x87) => "the broker says that this is not authorized",
            Self::Refused(code) => return write!(f, "the broker refuses, with reason {code:#04X}"),
            Self::TooLarge => "larger than the broker allows",
            Self::Protocol => "the broker does not speak MQTT 5 with QoS 1",
        })
    }
}

/// What an uplink has done. Each reading is queued, published, dropped or rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Polls that gave a reading.
    pub readings: u64,
    /// Polls that gave none.
    pub failed_polls: u64,
    /// Readings that wait for the broker to confirm them.
    pub queued: usize,
    /// Readings that it has confirmed.
    pub published: u64,
    /// Readings that made room for newer ones. One that was already on its way may still arrive.
    pub dropped: u64,
    /// Readings that the broker would not take.
    pub rejected: u64,
    /// How often the broker has accepted the uplink.
    pub connections: u64,
    /// Whether it is connected now.
    pub is_connected: bool,
}

impl Counts {
    pub(super) const ZERO: Self = Self {
        readings: 0,
        failed_polls: 0,
        queued: 0,
        published: 0,
        dropped: 0,
        rejected: 0,
        connections: 0,
        is_connected: false,
    };
}
