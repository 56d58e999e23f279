//! A shortcut through the [step](super::step) for the common request.
//!
//! Between two requests a connection is *steady*: open and writable, with nothing held, and waiting
//! for nothing but input. A request reads it once and sends the reply, and leaves it steady. The
//! step would ask some thirty questions on the way, whose answers are then known.

use super::Core;
use super::memory::Memory;
use super::phase::Phase;
use super::record::{Delivery, InputState, Mark, Pause, Record};
use super::step::Visit;
use super::timeouts::Idle;
use super::transport::{Occasion, Reading, Transport, Wants, Writing};
use crate::base::id::Key;

/// Firmware has less flash than time to spare.
pub(crate) const HAS_SHORTCUTS: bool = !cfg!(target_os = "none");

impl Record {
    /// Whether its handler leaves it to wait for input, and for nothing else.
    #[inline(always)]
    pub(super) fn only_awaits_input(&self) -> bool {
        let awaits_more =
            [Mark::OutputEnded, Mark::WatchesDrain, Mark::WatchesFlush, Mark::ClosesWhenQuiet];
        self.phase.is_open()
            && (self.input, self.pause) == (InputState::Open, Pause::Off)
            && self.has_room()
            && !self.has_any(&awaits_more)
            && match self.delivery {
                Delivery::Pushed => true,
                Delivery::Pulled => self.has(Mark::Demanded) || !self.has(Mark::Held),
                Delivery::Owed | Delivery::Readable { .. } => false,
            }
    }
}

impl<P: Transport> Core<P> {
    /// Whether the first event of a visit is input. If so the visit has begun.
    #[inline(always)]
    pub fn begin_with_input(&mut self, key: Key, visit: &mut Visit) -> bool {
        let has_begun = HAS_SHORTCUTS && visit.begins_with_input(self.table.record(key));
        if has_begun {
            visit.occasion = None;
        }
        has_begun
    }

    /// Whether that input was all of the visit. If so the rest is left to the flush.
    #[inline(always)]
    pub fn end_after_input(&mut self, key: Key, visit: &Visit) -> bool {
        let has_ended = !visit.seeks_input(self.table.record(key));
        if has_ended {
            self.table.schedule.mark_changed(key);
        }
        has_ended
    }

    /// Flushes a connection that is steady. Returns whether it still is, and so needs no step.
    #[inline(always)]
    pub fn flush_steady(&mut self, key: Key, memory: &mut Memory<'_>) -> bool {
        let record = &mut self.table.records[key.index()];
        if !(HAS_SHORTCUTS && record.has(Mark::Steady) && record.only_awaits_input())
            || self.table.blocked.first(key.0).is_some()
        {
            return false;
        }
        let wants = Wants {
            occasion: Occasion::Flush,
            input: if record.delivery == Delivery::Pushed {
                Reading::Offers
            } else {
                Reading::Pulls
            },
            output: Writing::More,
            keeps_room: false,
            is_awaited: false,
        };
        let status = self.platform.settle(key, wants, memory);
        let (Phase::Open(clocks), true) = (&mut record.phase, status.is_idle()) else {
            record.note(&{ status });
            return false;
        };
        if status.has_sent {
            clocks.restart(Idle::Write);
            record.last_speaker = super::record::Speaker::Loop;
        }
        // Traffic only puts its deadline off, and the schedule finds that out by itself.
        clocks.resolve(*self.table.turn.now.get_or_insert_with(|| self.platform.now()));
        true
    }
}
