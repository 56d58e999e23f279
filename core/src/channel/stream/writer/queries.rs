//! What the rest of a stream may ask of its writer.

use super::{End, Flow, Writer};
use crate::base::used;
use crate::channel::pool::Buffer;
use crate::channel::stream::Writability;

impl Writer {
    #[inline]
    pub fn is_open(&self) -> bool {
        self.end == End::Open
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.end == End::Ended
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.writability == Writability::Writable
    }

    #[inline]
    pub fn queue(&self) -> Buffer {
        self.queue
    }

    /// Whether it waits for the selector to say that the transport is writable.
    #[inline]
    pub fn is_jammed(&self) -> bool {
        matches!(self.flow, Flow::Jammed | Flow::Refused)
    }

    pub fn has_lost(&self) -> bool {
        self.has_lost
    }

    /// Whether it has sent all that one turn allows, with its peer keeping up.
    pub fn waits_for_flush(&self) -> bool {
        self.flow == Flow::Ready && self.units_sent >= super::UNITS_A_FLUSH
    }

    /// Whether it needs a timer to [probe](Self::probe).
    #[inline]
    pub fn polls(&self) -> bool {
        used::WHOLE_WRITES.is_set() && matches!(self.flow, Flow::Polling | Flow::WaitingForPool)
    }

    #[inline]
    pub fn waits_for_pool(&self) -> bool {
        self.flow == Flow::WaitingForPool
    }

    pub fn waits_for_peer(&self) -> bool {
        self.is_jammed() || self.flow == Flow::Polling
    }

    /// What holds between any two steps.
    #[cfg(feature = "sim")]
    pub fn assert_invariants(&self) {
        assert!(!self.polls() || !self.queue.is_lent(), "only an empty writer polls");
        assert!(!self.polls() || self.queue.wanted() > 0, "a writer polls for a refused write");
        assert!(!self.polls() || !self.has_room(), "a refused write makes it unwritable");
        assert!(!self.has_ended() || self.queue.len() == 0, "output is queued after its end");
    }
}
