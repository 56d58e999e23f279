//! What passes when a connection is settled: what the engine wants, and how the connection stands.

#[cfg(doc)]
use super::Transport;
use crate::base::error::Error;
use crate::reactor::keys::{Interest, Ready};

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
}
