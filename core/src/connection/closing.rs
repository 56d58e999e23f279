//! How a connection closes.
//!
//! `close`, `abort` and an error from a callback only change the [phase](super::phase). The flush
//! at the end of the turn does the rest, over as many turns as it takes.
//!
//! **An orderly close** begins with `close`, or when both directions have ended.
//!
//! 1. Writes are no longer taken, and the output goes on leaving.
//! 2. Once all of it has been sent, the transport tells the peer of the end.
//! 3. The socket lingers. If it closed with input unread, the kernel would reset the peer, which
//!    could lose our last reply. So input is dropped until the peer has closed too, or is silent.
//! 4. The slot is freed, the readers that waited to write to it are unblocked, and the handler gets
//!    `on_close`, once, with the state and the first cause.
//!
//! **After an error from a callback** the output is delivered too, but a reset takes the place of
//! steps 2 and 3. So the peer cannot take half a reply for a whole one.
//!
//! **An abort** goes straight to step 4: output is dropped, and the peer is reset. It comes from
//! `abort`, a panic, a failed read or write, or a timeout.

use super::Core;
use super::event::Event;
use super::memory::Memory;
use super::phase::{Manner, Phase, SILENCE};
use super::record::{Fact, InputState};
use super::transport::{End, Inflow, Link, Medium, Status, Transport};
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use crate::base::log::log;
use crate::base::time::Instant;
use crate::reactor::keys::Interest;

impl<P: Transport> Core<P> {
    /// All the output of a closing connection has been sent. Returns when to look again, or `None`
    /// to finish it now.
    pub(super) fn linger(
        &mut self,
        key: Key,
        status: &Status,
        judged_at: Instant,
    ) -> Option<Instant> {
        let is_safe = self.is_delivered_without_loop(key);
        let record = &mut self.table.records[key.index()];
        let limit = record.phase.time_limit(self.table.profiles.of(record));
        let quiet_at = record.phase.last_traffic().after(SILENCE).min(limit);
        let expects_input =
            matches!(status.input, Inflow::Discarding(_)) && !record.phase.is_broken();
        // A reset drops what is still on its way. If that cannot be seen, time has to stand in for it.
        let resets_blindly = record.phase.is_broken() && self.platform.hides_delivery(key);
        if matches!(status.link, Link::Connecting | Link::Handshaking)
            || record.is_datagrams()
            || (is_safe && !expects_input)
        {
            return None;
        } else if (expects_input || resets_blindly) && judged_at < quiet_at {
            return Some(quiet_at);
        }
        match self.platform.undelivered(key) {
            Some(ask_again) if judged_at < limit => return Some(ask_again),
            // The kernel goes on trying, but nobody will learn how that ends.
            Some(_) if is_safe => record.phase.close(Some(Error::TimedOut), Manner::Orderly),
            Some(_) => record.phase.abort(Error::TimedOut),
            None => {}
        }
        None
    }

    /// Whether what has been sent still arrives after a close, and even after the loop's end.
    pub(super) fn is_delivered_without_loop(&mut self, key: Key) -> bool {
        self.platform.outlives_loop() && {
            let record = self.table.record(key);
            record.medium == Medium::Socket && !record.phase.is_broken()
        }
    }

    /// Ends a connection. Its slot is freed too, unless a future holds it.
    #[inline(never)]
    pub(super) fn finish(&mut self, key: Key, memory: &mut Memory<'_>) -> Option<Event> {
        let record = self.table.record(key);
        let (cause, was_over) = (record.phase.cause(), matches!(record.phase, Phase::Over { .. }));
        if !was_over && record.is_connection() {
            let is_broken = record.phase.is_broken();
            let how = match cause {
                _ if !record.phase.is_aborted() && !is_broken => End::Close,
                Some(Error::Shutdown) => End::Cut,
                _ => End::Abort,
            };
            self.detach(key, how, memory);
            self.count_close(key, cause, how == End::Cut || is_broken);
        }
        let record = self.table.record(key);
        record.phase = Phase::Over { cause };
        if record.has(Fact::Held) {
            return (!was_over).then_some(Event::HangUp);
        }
        self.table.turn.has_lost_output = record.has(Fact::LostOutput);
        self.free(key);
        Some(Event::Close(cause))
    }

    fn count_close(&mut self, key: Key, cause: Option<Error>, is_cut: bool) {
        let table = &mut self.table;
        table.set_input(key, InputState::Ended);
        while table.unblock_first(key).is_some() {}
        #[cfg(feature = "names")]
        if table.record(key).has(Fact::Dialing) {
            table.dials.remove(key);
        }
        let (record, counts) = (&table.records[key.index()], &mut table.counts);
        counts.open -= 1;
        counts.servers -= usize::from(record.has(Fact::Server));
        counts.cuts = counts.cuts.wrapping_add(usize::from(is_cut || record.has(Fact::LostOutput)));
        self.control.metrics.closes.count(cause);
        if let Some(id) = self.keys.ids.at(key.0) {
            log_close(id, cause);
        }
    }
}

impl<P: Transport + ?Sized> Core<P> {
    /// Has the transport let go of a key.
    pub(super) fn detach(&mut self, key: Key, how: End, memory: &mut Memory<'_>) {
        self.table.schedule.wake_by(key, Instant::NEVER);
        if self.table.record(key).has(Fact::Attached) {
            // A source that cannot be unwatched is closed all the same.
            let _ = self.set_interest(key, Interest::NONE);
            let has_lost = self.platform.end(key, how, memory);
            let record = self.table.record(key);
            record.set(Fact::LostOutput, has_lost || record.has(Fact::LostOutput));
            record.set(Fact::Attached, false);
        }
    }

    pub(super) fn free(&mut self, key: Key) {
        let record = self.table.record(key);
        let (is_connection, profile, listener) =
            (record.is_connection(), record.profile, record.listener.take());
        record.phase = Phase::Vacant;
        self.table.counts.taken -= usize::from(is_connection);
        self.give_back(key, profile);
        if let Some(listener) =
            listener.and_then(|index| self.table.listeners.get_mut(index.place())?.as_mut())
        {
            let kept = listener.kept();
            listener.note_closed();
            self.keys.change_kept(kept, listener.kept());
        }
        self.table.resume_listeners();
    }
}

fn log_close(id: Id, cause: Option<Error>) {
    match cause {
        Some(cause @ Error::Tls(_)) => log!(info, "closed connection {}: {}", id, cause),
        Some(cause) => log!(debug, "closed connection {}: {}", id, cause),
        None => log!(trace, "closed connection {}", id),
    }
}
