//! The connections' part in a shutdown: closing those that are quiet, and counting what is cut off.

use super::Core;
use super::event::Event;
use super::memory::Memory;
use super::phase::{Manner, Phase, SILENCE};
use super::record::{Fact, InputState, Pause, Record, Speaker};
use super::transport::{Inflow, Outflow, Status, Transport};
use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::time::{Instant, Nanos};
use crate::inbox::signals::LoopState;

/// How often a connection that is quiet, but may still be needed, looks whether it is.
const NEXT_LOOK: Nanos = Nanos::millis(50);

impl<P: Transport> Core<P> {
    /// Closes the listeners, and starts to count silence and cuts.
    pub fn begin_shutdown(&mut self, memory: &mut Memory<'_>) {
        self.close_listeners(memory);
        self.take_cuts();
        self.table.counts.quiet_since = self.platform.now();
    }

    /// A blocking job may be making any connection's reply, so none is quiet while one runs.
    pub fn note_jobs(&mut self, has_jobs: bool, now: Instant) {
        let since = &mut self.table.counts.quiet_since;
        *since = if has_jobs { Instant::NEVER } else { now.min(*since) };
    }

    /// Closes a connection if it was quiet at `judged_at`. Returns when to look again.
    pub(super) fn close_if_quiet(
        &mut self,
        key: Key,
        status: &Status,
        judged_at: Instant,
    ) -> Instant {
        let (now, is_last_look) = (self.now(), self.control.state == LoopState::Terminated);
        let (record, counts) = (&mut self.table.records[key.index()], &self.table.counts);
        if self.control.state < LoopState::ShuttingDown || !record.is_at_rest(status) {
            return Instant::NEVER;
        }
        // A client's reply may still need an outgoing connection, a pipe or a datagram socket.
        let is_needed = counts.quiet_since == Instant::NEVER
            || (!record.has(Fact::Server) && counts.servers > 0);
        let quiet_at = match record.phase.last_traffic() {
            _ if is_needed && !is_last_look => return now.after(NEXT_LOOK),
            _ if record.is_datagrams() => Instant::ZERO,
            last if is_last_look => last.after(SILENCE),
            last => last.max(counts.quiet_since).after(SILENCE),
        };
        if judged_at < quiet_at {
            return quiet_at;
        }
        match record.phase {
            Phase::Connecting { .. } if status.queued > 0 => record.phase.abort(Error::Shutdown),
            // A future must not take this for its peer's end.
            _ if record.has(Fact::Held) && record.is_stream() => {
                record.phase.close(Some(Error::Shutdown), Manner::Orderly)
            }
            _ => record.phase.close(None, Manner::Orderly),
        }
        self.table.schedule.mark_changed(key);
        Instant::NEVER
    }

    /// Whether any output waits for its peer.
    pub fn is_sending(&mut self) -> bool {
        (0..self.keys.ids.reach()).map(Key).any(|key| self.has_output(key))
    }

    fn has_output(&mut self, key: Key) -> bool {
        let record = self.table.record(key);
        let is_refused = !record.has_room() && record.takes_writes();
        record.has(Fact::Attached)
            && record.is_stream()
            && (is_refused
                || self.platform.queued_bytes(key) > 0
                || (!self.is_delivered_without_loop(key)
                    && self.platform.undelivered(key).is_some()))
    }

    /// The loop ends. Frees a connection's slot, and aborts it unless it needs the loop no longer.
    pub fn cut_off(&mut self, key: Key, memory: &mut Memory<'_>) -> Option<Event> {
        let is_cut = !self.table.record(key).is_closed() || self.has_output(key);
        let record = self.table.record(key);
        if is_cut {
            record.phase.abort(Error::Shutdown);
        }
        record.set(Fact::Held, false);
        self.finish(key, memory)
    }

    /// How many connections and bytes were cut off since the last call.
    pub fn take_cuts(&mut self) -> (usize, usize) {
        let counts = &mut self.table.counts;
        let bytes = core::mem::take(&mut counts.dropped_bytes)
            .wrapping_add(self.platform.take_dropped_bytes());
        (core::mem::take(&mut counts.cuts), bytes)
    }
}

impl Record {
    /// Whether nothing is under way, as far as the loop can tell.
    fn is_at_rest(&self, status: &Status) -> bool {
        let has_output = !matches!(status.output, Outflow::Sent | Outflow::Ended);
        if self.phase.is_connecting() {
            // A greeting that waits behind a silent client's handshake is not under way.
            return (self.has(Fact::Server) || status.queued == 0)
                && status.input != Inflow::HeldUp;
        }
        // What a future waits for shows more than a callback can: whether a reply is still owed.
        let is_reading = self.has(Fact::Demanded) && !self.has_stopped_reading();
        let is_reply_owed = self.has(Fact::Held)
            && match self.has(Fact::Server) {
                true => self.last_speaker == Speaker::Peer || !is_reading,
                false => self.last_speaker == Speaker::Loop && is_reading,
            };
        let has_input = status.input != Inflow::Awaited || self.input == InputState::Blocked;
        self.is_datagrams()
            || (self.phase.is_open()
                && self.pause == Pause::Off
                && !has_output
                && !has_input
                && !is_reply_owed)
    }
}
