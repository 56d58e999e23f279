//! Pulled reads: the handler asks for input when it wants some, straight into a buffer of its own.
//!
//! ```text
//!        pull             the selector says readable: on_readable
//! Off ────────▶ Waiting ◀─────────────────────────────────────────▶ Ready
//!                         a read empties the transport, or is the 16th
//! ```
//!
//! A stream that is `Ready` is not watched, so one that nobody reads costs nothing.

use super::{Found, OfferState, Reader, State};
use crate::base::error::Error;
use crate::base::used;
use crate::channel::stream::Io;
use crate::channel::timeouts::Idle;

/// A handler that reads until it would block must not be kept by a fast peer for ever.
const READS_A_READINESS: u8 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Pull {
    pub readiness: Readiness,
    demand: Demand,
}

/// The three states in one byte: `Ready` counts down to `Waiting` with each read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Readiness(u8);

/// When the handler is waiting for the peer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Demand {
    /// A callback always is.
    Constant,
    /// A future is only from a read that finds nothing until one that finds something.
    Open,
    Met,
}

impl Readiness {
    const OFF: Self = Self(0);
    pub const WAITING: Self = Self(1);
    const READY: Self = Self(Self::WAITING.0 + READS_A_READINESS);
}

impl Pull {
    pub const OFF: Self = Self { readiness: Readiness::OFF, demand: Demand::Constant };

    #[inline]
    pub fn is_ready(self) -> bool {
        used::PULLED_READS.is_set() && self.readiness.0 > Readiness::WAITING.0
    }
}

impl Reader {
    pub fn start_pulling(&mut self, io: &mut Io<'_, '_>) {
        self.stop_waiting(io);
        if self.pull.readiness == Readiness::OFF {
            self.pull.readiness = Readiness::WAITING;
        }
    }

    pub fn start_pulling_on_demand(&mut self, io: &mut Io<'_, '_>) {
        self.start_pulling(io);
        self.pull.demand = Demand::Met;
    }

    #[inline]
    pub fn is_on_demand(&self) -> bool {
        cfg!(feature = "futures") && self.pull.demand != Demand::Constant
    }

    pub fn is_demanded(&self) -> bool {
        self.pull.demand == Demand::Open && !self.has_stopped()
    }

    #[inline]
    pub(super) fn is_undemanded(&self) -> bool {
        self.is_on_demand() && self.pull.demand == Demand::Met
    }

    #[inline]
    pub fn is_pulled(&self) -> bool {
        used::PULLED_READS.is_set() && self.pull.readiness != Readiness::OFF
    }

    /// Says once that there is something to read.
    #[inline]
    pub(super) fn announce_readable(&mut self, io: &mut Io<'_, '_>) -> Option<Found> {
        let is_due = self.pull.readiness == Readiness::WAITING && self.is_listening(io);
        is_due.then(|| {
            self.pull.readiness = Readiness::READY;
            Found::Readable
        })
    }

    /// Bytes that `on_read` had left come first. No readiness will announce those.
    pub(super) fn announce_leftovers(&mut self, io: &mut Io<'_, '_>) -> Option<Found> {
        self.offer = OfferState::None;
        self.set_peeked(io, 0);
        if self.held.len() > 0 { self.announce_readable(io) } else { None }
    }

    #[inline]
    pub fn pull(&mut self, io: &mut Io<'_, '_>, buffer: &mut [u8]) -> Result<usize, Error> {
        let result = self.read_into(io, buffer);
        if self.is_on_demand() {
            self.pull.demand =
                if result == Err(Error::WouldBlock) { Demand::Open } else { Demand::Met };
        }
        result
    }

    #[inline]
    fn read_into(&mut self, io: &mut Io<'_, '_>, buffer: &mut [u8]) -> Result<usize, Error> {
        if io.phase.is_closed() {
            return Err(io.phase.cause().unwrap_or(Error::Closed));
        } else if !self.is_pulled() {
            return Err(Error::InvalidArgument);
        } else if io.phase.is_connecting() {
            return Err(Error::WouldBlock);
        } else if self.offer == OfferState::Running {
            // Which of the offered bytes it takes is known only when `on_read` returns.
            return Err(Error::Busy);
        } else if self.has_stopped() || buffer.is_empty() {
            return Ok(0);
        } else if self.held.len() > 0 {
            let (start, count) = (self.held.range().start, self.held.len().min(buffer.len()));
            buffer[..count].copy_from_slice(io.memory.get(start..start + count));
            self.consume(io, count);
            return Ok(count);
        } else if !self.pull.is_ready() {
            return Err(Error::WouldBlock);
        }

        let result = io.wire.read(buffer);
        // After a short read the transport is empty, and asking again would waste a system call.
        let reads_left = Readiness(self.pull.readiness.0 - 1);
        self.pull.readiness =
            if result == Ok(buffer.len()) { reads_left } else { Readiness::WAITING };
        match result {
            Ok(1..) => {
                io.note_traffic(Idle::Read);
                io.phase.note_input_taken();
            }
            nothing => _ = self.found_nothing(io, nothing, 0..0),
        }
        debug_assert!(result != Ok(0) || self.state == State::Ended || io.phase.is_aborted());
        io.phase.cause().filter(|_| io.phase.is_aborted()).map_or(result, Err)
    }
}
