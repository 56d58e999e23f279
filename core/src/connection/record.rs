//! What the engine keeps for each connection and listener.
//!
//! A record is a [`Phase`], and beside that a state for each direction. This is the input's:
//!
//! ```text
//!            1            2
//! Blocked ◀─────▶ Open ──────▶ Stopped      (2 also from Blocked)
//!                   └─── 3 ──▶ Ended
//! ```
//!
//! 1. The handler leaves bytes after a refused write; and back, that write's target has room.
//! 2. The handler ends the input.
//! 3. The peer has ended its output.
//!
//! A [`Pause`] is apart from these, since it can begin and end in any of them. So is the way in
//! which input reaches the handler, the [`Delivery`]:
//!
//! ```text
//!         1                 2               3
//! Owed ◀─────▶ Pushed ──────────▶ Pulled ◀─────▶ Readable
//! ```
//!
//! 1. The handler resumes, or it is unblocked; and back, what it had left is offered again.
//! 2. The handler asks to do its own reading.
//! 3. It is told that there is input; and back, a read empties the transport, or is the 16th.

use super::listener::ListenerIndex;
use super::phase::Phase;
use super::profiles::ProfileId;
use super::timeouts::Idle;
use super::transport::{Medium, Occasion, Reading, Wants, Writing};
use super::writability::Writability;

/// In this order, a microcontroller reaches the small fields with its short instructions.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Record {
    facts: u16,
    pub(super) medium: Medium,
    pub(super) input: InputState,
    pub(super) pause: Pause,
    pub(super) delivery: Delivery,
    pub(super) writability: Writability,
    pub(super) last_speaker: Speaker,
    pub(super) profile: ProfileId,
    /// The listener that it is, or that accepted it, for as long as that is open.
    pub(super) listener: Option<ListenerIndex>,
    pub(super) phase: Phase,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum InputState {
    #[default]
    Open,
    Blocked,
    Stopped,
    Ended,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Pause {
    #[default]
    Off,
    On,
    /// Paused, but the handler is to hear of the peer's end.
    Watching,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Delivery {
    #[default]
    Pushed,
    Owed,
    Pulled,
    /// It is not watched meanwhile, so one that nobody reads costs nothing.
    Readable {
        reads_left: u8,
    },
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Speaker {
    #[default]
    Nobody,
    Peer,
    Loop,
}

/// Facts about a connection that are independent of its states, and of each other. Each is a bit.
#[derive(Clone, Copy)]
pub(super) enum Fact {
    /// The transport holds something under its key. It does not for a connect that failed at once.
    Attached,
    /// The loop accepted or adopted the socket.
    Server,
    /// The end of its handshake is `on_connect`, and not `on_handshake`.
    Outgoing,
    /// It began as a name, and still has a `Dial`.
    #[cfg(feature = "names")]
    Dialing,
    /// The handler has ended its output. The peer is told once what is queued has left.
    OutputEnded,
    /// Bytes that a write had accepted have been dropped.
    LostOutput,
    WatchesDrain,
    WatchesFlush,
    ClosesWhenQuiet,
    OwnTimeouts,
    /// Its last step left it open and watched for input alone, with a deadline by its present timeouts.
    AwaitsInput,
    /// A future holds it. So it outlasts its close, and waits for its peer only while that reads.
    Held,
    /// That future is in a read.
    Demanded,
}

const _: () = assert!((Fact::Demanded as u32) < u16::BITS, "the last fact has a bit");

impl Record {
    pub(super) fn new(medium: Medium, phase: Phase, profile: ProfileId) -> Self {
        let input = if medium == Medium::Writer { InputState::Ended } else { InputState::Open };
        let mut record = Self { phase, medium, input, profile, ..Self::default() };
        record.set(Fact::Attached, true);
        record.set(Fact::OutputEnded, medium == Medium::Reader);
        record
    }

    #[inline(always)]
    pub(super) fn has(&self, fact: Fact) -> bool {
        let is_for_futures = matches!(fact, Fact::Held | Fact::Demanded | Fact::WatchesFlush);
        (cfg!(feature = "futures") || !is_for_futures) && self.facts >> fact as u8 & 1 != 0
    }

    #[inline(always)]
    pub(super) fn set(&mut self, fact: Fact, is_set: bool) {
        self.facts = self.facts & !(1 << fact as u8) | u16::from(is_set) << fact as u8;
    }

    /// Bytes have moved in this direction.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn note_traffic(&mut self, direction: Idle) {
        self.phase.note_traffic(direction);
        self.last_speaker = if direction == Idle::Read { Speaker::Peer } else { Speaker::Loop };
    }

    /// What its transport is to do for it.
    #[inline(never)]
    pub(super) fn wants(&self, occasion: Occasion, is_awaited: bool) -> Wants {
        let input = match (self.input, self.pause, self.delivery) {
            _ if self.phase.is_closed() => Reading::Discard,
            (InputState::Stopped | InputState::Ended, ..) => Reading::Never,
            (_, Pause::Watching, _) => Reading::HangUp,
            (InputState::Blocked, ..) | (_, Pause::On, _) => Reading::Later,
            (.., Delivery::Pushed | Delivery::Owed) => Reading::Offers,
            (.., Delivery::Pulled) => Reading::Pulls,
            (.., Delivery::Readable { .. }) => Reading::PullsLater,
        };
        let output = match self.phase.is_closed() {
            true if self.phase.is_broken() => Writing::Break,
            true => Writing::Close,
            false if self.has(Fact::OutputEnded) => Writing::End,
            false => Writing::More,
        };
        Wants { occasion, input, output, keeps_room: is_awaited || !self.has_room(), is_awaited }
    }
}

/// # Questions
impl Record {
    /// Whether it is a stream or a datagram socket. A listener is no connection.
    #[inline]
    pub fn is_connection(&self) -> bool {
        !matches!(self.phase, Phase::Vacant) && self.medium != Medium::Listener
    }

    #[inline]
    pub fn is_datagrams(&self) -> bool {
        self.medium == Medium::Datagrams
    }

    #[inline]
    pub fn is_stream(&self) -> bool {
        !matches!(self.medium, Medium::Datagrams | Medium::Listener)
    }

    /// Whether the handler is done with it.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.phase.is_closed()
    }

    pub fn is_writable(&self) -> bool {
        self.takes_writes() && self.has_room() && !self.phase.is_failing()
    }

    /// Whether no refused write and no water mark holds its writers back.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.writability == Writability::Writable
    }

    #[inline]
    pub(super) fn takes_writes(&self) -> bool {
        !self.has(Fact::OutputEnded) && !self.phase.is_closed()
    }

    /// A handler that pulls may be waiting only to write. Its retry is what tells it of a failure.
    #[inline]
    pub(super) fn tells_writability(&self) -> bool {
        self.takes_writes() && (!self.phase.is_failing() || self.is_pulled())
    }

    #[inline]
    pub(super) fn is_pulled(&self) -> bool {
        matches!(self.delivery, Delivery::Pulled | Delivery::Readable { .. })
    }

    /// Whether the handler is to hear of input now.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn is_listening(&self) -> bool {
        self.input == InputState::Open && self.pause == Pause::Off && self.phase.delivers_input()
    }

    #[inline]
    pub fn takes_offers(&self) -> bool {
        self.is_listening() && !self.is_pulled()
    }

    /// Whether it waits for input and for nothing else, with all its idle clocks running.
    #[inline(always)]
    pub(super) fn is_between_requests(&self) -> bool {
        let awaits_more =
            [Fact::OutputEnded, Fact::WatchesDrain, Fact::WatchesFlush, Fact::ClosesWhenQuiet];
        let is_awaited = self.delivery == Delivery::Pushed
            || (self.delivery == Delivery::Pulled && !self.is_undemanded());
        matches!(&self.phase, Phase::Open(clocks) if clocks.only_count_silence())
            & self.has(Fact::AwaitsInput)
            & awaits_more.iter().fold(true, |none, &fact| none & !self.has(fact))
            && (self.input == InputState::Open) & (self.pause == Pause::Off) & self.has_room()
            && is_awaited
    }

    #[inline]
    fn is_undemanded(&self) -> bool {
        self.has(Fact::Held) && !self.has(Fact::Demanded)
    }

    #[inline]
    pub(super) fn is_owed_an_offer(&self) -> bool {
        self.delivery == Delivery::Owed && self.is_listening()
    }

    #[inline]
    pub(super) fn has_stopped_reading(&self) -> bool {
        matches!(self.input, InputState::Stopped | InputState::Ended)
    }

    /// Whether the handler or another connection keeps it from being read.
    #[inline]
    pub(super) fn is_held_back(&self) -> bool {
        let is_undemanded = self.is_undemanded();
        let is_unread = matches!(self.delivery, Delivery::Readable { .. });
        match self.input {
            InputState::Open => self.pause != Pause::Off || is_unread || is_undemanded,
            InputState::Blocked => true,
            InputState::Stopped | InputState::Ended => is_undemanded,
        }
    }

    /// The error for a call on a connection that has closed. A future gets no `on_close` to learn
    /// the cause from.
    pub(super) fn refusal(&self) -> crate::Error {
        self.phase.cause().filter(|_| self.has(Fact::Held)).unwrap_or(crate::Error::Closed)
    }
}
