//! A stream's input: whether it is read now, and what it waits for if not.
//!
//! [`fetch`] gets the bytes, and [`offer`] keeps those that the handler leaves. With [`pull`], the
//! handler does its own reading.
//!
//! ```text
//!            1                2
//! Blocked ◀─────▶ Reading ◀───────▶ WaitingForPool
//!                  │   │ 3
//!                4 │   ▼
//!                  │  Stopped       (3 also from Blocked and WaitingForPool)
//!                  ▼   │ 4
//!                Ended ◀
//! ```
//!
//! 1. The handler leaves bytes after a refused write; and back, that write's target has room.
//! 2. A frame does not fit in the socket, or a device cannot be peeked; and back, the pool has lent
//!    it a whole input limit, or the frame has arrived after all.
//! 3. The handler ends the input, or closes.
//! 4. The peer has ended its output.
//!
//! A pause is apart from these, since it can begin and end in any of them.

mod fetch;
mod offer;
mod pull;

pub(crate) use self::offer::{Answer, Offer};

use self::offer::Origin;
use self::pull::{Pull, Readiness};
use super::Io;
use crate::base::id::Key;
use crate::base::used;
use crate::channel::pool::Buffer;
use crate::channel::pool::Side::Input;
use crate::channel::timeouts::Idle;
use crate::channel::waiters::Place;
use core::ops::Range;

/// What the handler has left is `held`, followed by the first `peeked` bytes in the socket.
#[derive(Clone, Copy)]
pub(super) struct Reader {
    held: Buffer,
    /// The socket's low water mark is always one more, so it is readable only with something new.
    peeked: u32,
    state: State,
    pause: Pause,
    offer: OfferState,
    pull: Pull,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Reading,
    Blocked,
    WaitingForPool,
    Stopped,
    Ended,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pause {
    Off,
    On,
    /// Paused, but the selector watches for the peer's end.
    Watching,
    /// The same by a timer, since unread input would keep the selector firing.
    Polling,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OfferState {
    None,
    /// The handler is being called with input.
    Running,
    /// What it left is to be offered again, without waiting for the peer.
    Owed,
}

/// Why a stream is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trigger {
    /// The selector says that it is readable.
    Readable,
    /// A deadline has come, and there may be nothing to read.
    Deadline,
}

/// What a read has found. Ranges are in the pool's memory.
pub(crate) enum Found {
    Bytes(Offer),
    /// The end of input, with the bytes that the handler had left.
    End(Range<usize>),
    /// The end, or a failure, behind the input of a paused stream.
    HangUp,
    /// A pulled stream has something to read.
    Readable,
    /// Bytes that a closing stream has dropped.
    Discarded,
    /// A serial line has lost or damaged input, and goes on.
    Damage,
}

/// # Reading
impl Reader {
    pub const OPEN: Self = Self {
        held: Buffer::NONE,
        peeked: 0,
        state: State::Reading,
        pause: Pause::Off,
        offer: OfferState::None,
        pull: Pull::OFF,
    };
    pub const ENDED: Self = Self { state: State::Ended, ..Self::OPEN };

    #[inline]
    pub fn read(&mut self, io: &mut Io<'_, '_>, trigger: Trigger) -> Option<Found> {
        if self.discards(io) {
            self.discard(io).then_some(Found::Discarded)
        } else if self.watches_for_hang_up() && io.phase.delivers_input() {
            self.look_for_hang_up(io, trigger)
        } else if self.is_pulled() {
            self.announce_readable(io)
        } else if self.accepts_input(io) && self.offer != OfferState::Owed {
            self.fetch(io, trigger)
        } else {
            None
        }
    }

    /// What the handler left, if that is to be offered again.
    #[inline]
    pub fn reoffer(&mut self, io: &mut Io<'_, '_>) -> Option<Found> {
        if self.is_pulled() {
            return self.announce_leftovers(io);
        } else if self.offer != OfferState::Owed || !self.accepts_input(io) {
            return None;
        }
        let found = if self.peeked == 0 && self.held.len() > 0 {
            self.begin_offer(self.held.range(), Origin::Held)
        } else if self.peeked > 0 || self.held.is_lent() {
            self.fetch(io, Trigger::Deadline)
        } else {
            None
        };
        if found.is_none() {
            self.offer = OfferState::None;
        }
        found
    }

    fn look_for_hang_up(&mut self, io: &mut Io<'_, '_>, trigger: Trigger) -> Option<Found> {
        if io.wire.has_peer_ended() != Ok(false) {
            self.pause = Pause::On;
            return Some(Found::HangUp);
        }
        if trigger == Trigger::Readable {
            self.pause = Pause::Polling;
        }
        None
    }
}

/// # Waiting
impl Reader {
    fn block(&mut self, io: &mut Io<'_, '_>, target: Key, place: Place) {
        self.stop_waiting(io);
        self.state = State::Blocked;
        io.waiters.block(io.wire.key(), target, place);
    }

    /// Its target has room, or has closed.
    pub fn unblock(&mut self, io: &mut Io<'_, '_>) {
        debug_assert!(self.state == State::Blocked);
        io.waiters.unblock(io.wire.key());
        (self.state, self.offer) = (State::Reading, OfferState::Owed);
        // Its target has made progress, which is all that its peer was waiting for.
        io.phase.note_traffic(Idle::Read);
    }

    fn wait_for_pool(&mut self, io: &mut Io<'_, '_>) {
        if self.state == State::Reading {
            self.state = State::WaitingForPool;
            io.waiters.wait_for_input(io.wire.key());
        }
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn stop_waiting(&mut self, io: &mut Io<'_, '_>) {
        if self.state == State::WaitingForPool {
            self.state = State::Reading;
            io.waiters.stop_waiting_for_input(io.wire.key());
        }
    }

    /// Lends it a whole input limit, so that it need not wait twice for one frame. Returns whether
    /// its wait is over.
    pub fn grant(&mut self, io: &mut Io<'_, '_>) -> bool {
        debug_assert!(self.state == State::WaitingForPool);
        // A relay's clients can fill input's share while they are blocked on the backend. They
        // move only once the backend's answer is read, so the share must not keep that waiting.
        let may_share = io.pool.has_input_share_left() || io.waiters.has_blocked(io.wire.key());
        let limit = io.pool.limit(Input);
        let is_granted = (may_share && io.pool.grow(io.memory, &mut self.held, Input, limit))
            || io.take_reserve(&mut self.held, Input);
        if is_granted {
            self.stop_waiting(io);
            self.move_peeked_to_buffer(io, self.peeked as usize);
            // Its peer could send no more while it waited, so that time was not silence.
            io.note_traffic(Idle::Read);
            // A device is read at once. If it waited for the selector and had nothing to read, it
            // would keep the empty buffer from the others.
            if self.is_unfilled() {
                self.offer = OfferState::Owed;
            }
        }
        is_granted
    }

    /// Drops all that the handler has left, since the stream turns into a TLS one.
    pub fn start_over(&mut self, io: &mut Io<'_, '_>) {
        self.stop_waiting(io);
        if self.is_blocked() {
            self.unblock(io);
        }
        self.consume(io, usize::MAX);
        self.set_peeked(io, 0);
        if self.is_pulled() {
            self.pull.readiness = Readiness::WAITING;
        }
    }

    /// Gives back what it holds and has no use for. It must not run during an offer, whose bytes
    /// may be in that buffer.
    #[inline]
    pub fn release_if_unused(&mut self, io: &mut Io<'_, '_>) {
        if self.has_stopped() {
            self.consume(io, usize::MAX);
            self.set_peeked(io, 0);
        } else if self.held.is_lent() {
            let awaits_its_fill = self.offer == OfferState::Owed && self.accepts_input(io);
            if !self.accepts_input(io) || (self.is_unfilled() && !awaits_its_fill) {
                self.consume(io, 0);
            }
        }
    }
}

/// # What the handler asks for
impl Reader {
    pub fn pause(&mut self, io: &mut Io<'_, '_>, watches: bool) {
        self.stop_waiting(io);
        self.pause = if watches { Pause::Watching } else { Pause::On };
    }

    pub fn resume(&mut self) {
        // A handler that resumes in every `on_read`, paused or not, must not be called in a circle.
        if self.is_paused() || self.offer != OfferState::Running {
            self.offer = OfferState::Owed;
        }
        self.pause = Pause::Off;
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn stop(&mut self, io: &mut Io<'_, '_>) {
        self.stop_waiting(io);
        if self.state == State::Blocked {
            io.waiters.unblock(io.wire.key());
        }
        if self.state != State::Ended {
            self.state = State::Stopped;
        }
    }
}

/// # Questions
impl Reader {
    /// Whether the handler can be offered input now.
    #[inline]
    pub fn accepts_input(&self, io: &Io<'_, '_>) -> bool {
        self.is_listening(io) && !self.is_pulled()
    }

    #[inline]
    fn is_listening(&self, io: &Io<'_, '_>) -> bool {
        matches!(self.state, State::Reading | State::WaitingForPool)
            && !self.is_paused()
            && io.phase.delivers_input()
    }

    /// A socket that closes with input unread resets its peer, which can lose the last reply. So
    /// a closing one keeps reading, and drops what it gets.
    #[inline]
    pub fn discards(&self, io: &Io<'_, '_>) -> bool {
        io.phase.is_closed()
            && !io.phase.is_aborted()
            && !io.phase.is_connecting()
            && self.state != State::Ended
            && io.wire.is_socket()
    }

    /// Whether it waits for the selector to say that the transport is readable.
    #[inline]
    pub fn wants_readiness(&self, io: &Io<'_, '_>) -> bool {
        match self.pause {
            _ if !io.phase.delivers_input() => self.discards(io),
            Pause::Off => self.state == State::Reading && !self.pull.is_ready(),
            Pause::Watching => !self.has_stopped(),
            Pause::On | Pause::Polling => false,
        }
    }

    /// Whether it needs a timer to look for its frame's rest, or for its peer's end.
    #[inline]
    pub fn polls(&self, io: &Io<'_, '_>) -> bool {
        (self.waits_for_pool() && io.wire.is_socket())
            || (self.watches_for_hang_up() && self.pause == Pause::Polling)
    }

    /// Whether it has the start of a frame, and only its peer keeps it from having the rest.
    #[inline]
    pub fn waits_for_rest_of_frame(&self, io: &Io<'_, '_>) -> bool {
        let has_frame = (self.held.len() > 0 || self.peeked > 0) && !self.is_pulled();
        (has_frame || io.wire.tls_status().has_partial_record)
            && self.state == State::Reading
            && !self.is_held_back()
    }

    /// Whether the loop or the handler keeps it from being read, so that its peer is not waited for.
    #[inline]
    pub fn is_held_back(&self) -> bool {
        match self.state {
            State::Reading => self.is_paused() || self.pull.is_ready() || self.is_undemanded(),
            State::Blocked | State::WaitingForPool => true,
            State::Stopped | State::Ended => self.is_undemanded(),
        }
    }

    /// Whether it is paused, or has input that the handler has not taken.
    pub fn has_work_left(&self, io: &Io<'_, '_>) -> bool {
        self.is_paused()
            || matches!(self.state, State::Blocked | State::WaitingForPool)
            || self.held.len() + self.peeked as usize > 0
            || io.wire.tls_status().has_partial_record
    }

    #[inline]
    pub fn waits_for_pool(&self) -> bool {
        self.state == State::WaitingForPool
    }

    pub fn is_owed_an_offer(&self) -> bool {
        self.offer == OfferState::Owed
    }

    #[inline]
    pub fn is_blocked(&self) -> bool {
        self.state == State::Blocked
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.pause != Pause::Off
    }

    /// Whether the handler gets no more input.
    #[inline]
    pub fn has_stopped(&self) -> bool {
        matches!(self.state, State::Stopped | State::Ended)
    }

    #[inline]
    pub fn has_peer_ended(&self) -> bool {
        self.state == State::Ended
    }

    #[inline]
    pub fn held(&self) -> Buffer {
        self.held
    }

    #[inline]
    fn watches_for_hang_up(&self) -> bool {
        used::HANG_UP_WATCHES.is_set()
            && matches!(self.pause, Pause::Watching | Pause::Polling)
            && !self.has_stopped()
    }

    /// Whether it has been granted a buffer, and has put nothing in it yet.
    #[inline]
    fn is_unfilled(&self) -> bool {
        self.held.is_lent() && self.held.len() == 0
    }

    fn has_whole_limit(&self, io: &Io<'_, '_>) -> bool {
        self.held.len() + io.pool.spare(self.held, Input) == io.pool.limit(Input)
    }

    /// What holds between any two turns.
    #[cfg(feature = "sim")]
    pub fn assert_invariants(&self, limit: usize) {
        let left = self.held.len() + self.peeked as usize;
        assert!(left <= limit, "a reader keeps at most the input limit");
        assert!(self.offer != OfferState::Running, "an offer ends in the step after it");
        assert!(
            !self.is_blocked() || left > 0 || self.is_pulled(),
            "only a reader with bytes left is blocked"
        );
        assert!(!self.waits_for_pool() || !self.is_paused(), "a paused reader needs no buffer");
        assert!(!self.waits_for_pool() || !self.held.is_reserve(), "the reserve is enough");
    }
}
