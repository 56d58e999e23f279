//! What can be asked of a stream: by its handler, and step by step by the dispatcher.

use super::ActiveStream;
use super::clocks::{Holding, Standing};
use super::phase::Excuses;
use super::reader::{Answer, Found, Offer, Trigger};
use super::writer::{Produce, Route, Watch};
use crate::base::error::Error;
use crate::base::time::{Instant, Nanos};
use crate::base::used;
use crate::channel::event::{Event, Outlook, Request};
use crate::reactor::keys::Interest;

/// A stream that no event will wake is probed after half the time that it has been silent, within
/// these bounds. So a busy peer is served promptly, and one that has stopped costs little.
const SHORTEST_POLL: Nanos = Nanos::millis(1);
const LONGEST_POLL: Nanos = Nanos::millis(500);

/// # For the handler
impl ActiveStream<'_, '_> {
    pub(in crate::channel) fn request(&mut self, request: Request) {
        match request {
            Request::Pause => self.reader.pause(&mut self.io, false),
            Request::PauseWatching => self.reader.pause(&mut self.io, true),
            Request::Pull => self.reader.start_pulling(&mut self.io),
            Request::PullOnDemand => self.reader.start_pulling_on_demand(&mut self.io),
            Request::Resume => self.reader.resume(),
            Request::EndInput => self.reader.stop(&mut self.io),
            Request::EndOutput => self.writer.end(),
            Request::WatchDrain => self.writer.watches.set(Watch::Drain, true),
        }
    }

    #[inline]
    pub(in crate::channel) fn pull(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        self.reader.pull(&mut self.io, buffer)
    }

    #[inline]
    pub(in crate::channel) fn route(&mut self, count: usize) -> Option<Route> {
        self.writer.route(&mut self.io, count)
    }

    #[inline]
    pub(in crate::channel) fn write(&mut self, route: Route, count: usize, produce: Produce<'_>) {
        match route {
            Route::Queue => produce(&mut |bytes| self.writer.append(&mut self.io, bytes)),
            Route::Transport => self.writer.send_promised(&mut self.io, count, produce),
        }
    }

    pub(in crate::channel) fn refuse(&mut self, count: usize) {
        self.writer.refuse(&mut self.io, count);
    }

    #[inline]
    pub(in crate::channel) fn write_some(&mut self, bytes: &[u8]) -> usize {
        self.writer.write_some(&mut self.io, bytes)
    }

    #[cfg(feature = "std")]
    pub(in crate::channel) fn send_file(
        &mut self,
        file: &std::fs::File,
        range: &mut core::ops::Range<u64>,
    ) -> Result<(), Error> {
        self.writer.send_file(&mut self.io, file, range)
    }

    /// Sends the queue ahead of the flush. Returns whether it could.
    pub(in crate::channel) fn send_early(&mut self) -> bool {
        self.writer.send_queue_early(&mut self.io)
    }

    /// Sends all that it can now, and returns whether that was all. If not, the handler is told
    /// that the stream is writable once the rest has left, or the stream has failed.
    #[cfg(feature = "futures")]
    pub(in crate::channel) fn flush_now(&mut self) -> Result<bool, Error> {
        self.send_early();
        if !self.writer.is_open() {
            self.settle_ends();
        }
        if let Some(cause) = self.io.phase.cause() {
            return Err(cause);
        }
        let has_left = self.is_all_sent()
            && (self.writer.is_open() || self.writer.has_ended())
            && self.next_look_at_own_buffer().is_none();
        self.writer.watches.set(Watch::Flush, !has_left);
        Ok(has_left)
    }

    /// With no kernel behind it, bytes have not left the loop while the transport still has them.
    fn next_look_at_own_buffer(&mut self) -> Option<Instant> {
        if self.io.wire.outlives_loop() { None } else { self.io.wire.undelivered() }
    }

    /// Closes because its handler has failed. Unless the output had been ended, and so is whole,
    /// the peer gets a reset behind it.
    pub(in crate::channel) fn break_off(&mut self, cause: Error) {
        let is_whole = self.io.phase.is_closed() || !self.writer.is_open();
        self.io.phase.close(Some(cause));
        if !is_whole {
            self.io.phase.break_off();
        }
    }
}

/// # For the pool and the queues of waiters
impl ActiveStream<'_, '_> {
    pub(in crate::channel) fn grant_input(&mut self) -> bool {
        self.reader.grant(&mut self.io)
    }

    pub(in crate::channel) fn grant_output(&mut self) -> bool {
        self.writer.grant(&mut self.io)
    }

    pub(in crate::channel) fn unblock(&mut self) {
        self.reader.unblock(&mut self.io);
    }

    pub(in crate::channel) fn release_unused_input(&mut self) {
        self.reader.release_if_unused(&mut self.io);
    }
}

/// # For a stream that began as a name
#[cfg(feature = "names")]
impl ActiveStream<'_, '_> {
    /// The addresses were all that was wanted, so it closes.
    pub(in crate::channel) fn finish_lookup(&mut self) -> Option<Event> {
        let is_wanted = !self.io.phase.is_closed();
        self.writer.drop_queue(&mut self.io);
        self.io.phase.close(None);
        is_wanted.then_some(Event::Resolve)
    }

    /// The transport no longer holds anything under its key.
    pub(in crate::channel) fn lose_wire(&mut self, cause: Error) {
        self.end_tls();
        self.io.wire.set_kind(super::wire::WireKind::Absent);
        self.io.phase.abort(cause);
    }
}

/// # When its key is ready, or its deadline has come
impl ActiveStream<'_, '_> {
    #[inline]
    pub fn finish_connect(&mut self) -> Option<Event> {
        if !self.io.phase.is_connecting() {
            return None;
        }
        match (self.io.wire.finish_connect(), self.io.wire.tls_stage()) {
            (Ok(()), Some(stage)) => return self.continue_handshake(stage),
            (Ok(()), None) => self.io.phase.finish_connect(),
            (Err(Error::WouldBlock), _) => {}
            (Err(error), _) => self.io.phase.abort(error),
        }
        self.io.phase.is_open().then_some(Event::Connect)
    }

    /// Returns whether there is anything to flush.
    #[inline]
    pub fn on_writable(&mut self) -> bool {
        let is_connected = !self.io.phase.is_connecting();
        if is_connected {
            self.writer.on_writable(&mut self.io);
        }
        is_connected
    }

    /// Whether a write has failed. Such a stream may never turn readable, and is read anyway.
    #[inline]
    pub fn is_failing(&self) -> bool {
        self.io.phase.is_failing()
    }

    /// Looks for room for output, if a timeout has passed or no event would tell of any. Returns
    /// why to look for input too. A deadline that has since moved calls for neither.
    pub fn probe(&mut self, now: Instant) -> Option<Trigger> {
        let timeouts = self.profiles.timeouts(self.profile);
        let is_overdue = self.io.phase.deadline(timeouts) <= now;
        if (is_overdue || self.writer.polls()) && !self.io.phase.is_connecting() {
            self.writer.probe(&mut self.io);
        }
        if self.has_decrypted_input() {
            return Some(Trigger::Readable);
        }
        (is_overdue || self.reader.polls(&self.io)).then_some(Trigger::Deadline)
    }

    /// Whether the reader waits for input that a TLS session has already taken off the socket.
    #[inline]
    fn has_decrypted_input(&self) -> bool {
        self.io.wire.tls_status().has_input
            && self.io.phase.delivers_input()
            && self.reader.wants_readiness(&self.io)
    }

    #[inline]
    pub fn read(&mut self, trigger: Trigger) -> Option<Found> {
        self.reader.read(&mut self.io, trigger)
    }

    #[inline]
    pub fn accepts_input(&self) -> bool {
        self.reader.accepts_input(&self.io)
    }

    pub(in crate::channel) fn is_owed_an_offer(&self) -> bool {
        self.reader.is_owed_an_offer()
    }

    /// Returns whether to read again at once.
    #[inline]
    pub fn finish_offer(&mut self, offer: Offer, answer: Answer) -> bool {
        self.reader.finish_offer(&mut self.io, offer, answer)
    }
}

/// # In the flush, in this order
impl ActiveStream<'_, '_> {
    #[inline]
    pub fn announce_unwritable(&mut self) -> Option<Event> {
        (self.writer.announce_loss() && self.tells_writability())
            .then_some(Event::Writability(false))
    }

    /// Sends the queue. Returns whether the stream has turned writable, and what to say of that.
    #[inline]
    pub fn send(&mut self) -> (bool, Option<Event>) {
        let has_regained = self.writer.flush(&mut self.io);
        let is_told = has_regained && self.tells_writability();
        (has_regained, is_told.then_some(Event::Writability(true)))
    }

    #[inline]
    pub fn reoffer(&mut self) -> Option<Found> {
        self.reader.reoffer(&mut self.io)
    }

    /// Passes on the ends of both directions, and judges the timeouts that had passed at
    /// `probed_at`, when the transport was last asked what is ready. Returns what to wait for next, or
    /// `None` if the stream is over.
    #[inline]
    pub(in crate::channel) fn settle(&mut self, probed_at: Instant) -> Option<Outlook> {
        self.finish_switch();
        self.settle_ends();
        self.reader.release_if_unused(&mut self.io);
        self.writer.release_if_unused(&mut self.io);
        let key = self.io.wire.key();
        if self.reader.waits_for_pool() && self.io.waiters.has_blocked(key) {
            self.io.waiters.put_first_for_input(key);
        }

        let (now, timeouts) = (self.io.wire.now(), self.profiles.timeouts(self.profile));
        self.stamp(now);
        let mut deadline = self.io.phase.deadline(timeouts);
        let mut event = None;
        let (has_unsent_records, is_all_sent) =
            (self.io.wire.tls_status().has_unsent(), self.is_all_sent());
        let lingers = self.io.phase.is_closed() && self.writer.has_ended() && is_all_sent;
        let judged_at = if lingers { now } else { probed_at };
        if self.io.phase.is_aborted() {
            return None;
        } else if deadline <= judged_at {
            let excuses = self.excuses();
            self.io.phase.excuse(judged_at, excuses);
            if !lingers {
                event = self.io.phase.time_out(timeouts, probed_at).map(Event::Idle);
            }
            self.stamp(now);
            deadline = self.io.phase.deadline(timeouts);
        }
        if lingers {
            deadline = self.linger(now, deadline)?;
        } else if event.is_some() {
        } else if self.watches_flush()
            && (self.is_failing() || (self.io.phase.is_open() && is_all_sent))
        {
            match self.next_look_at_own_buffer().filter(|_| !self.is_failing()) {
                Some(ask_again) => deadline = deadline.min(ask_again),
                None => {
                    self.writer.watches.set(Watch::Flush, false);
                    event = Some(Event::Writability(true));
                }
            }
        } else if self.watches_drain() && self.io.phase.is_open() && is_all_sent {
            match self.io.wire.undelivered() {
                Some(ask_again) => deadline = deadline.min(ask_again),
                None => {
                    self.writer.watches.set(Watch::Drain, false);
                    event = Some(Event::Drained);
                }
            }
        }
        if self.reader.polls(&self.io) || self.writer.polls() {
            let silence = now.since(self.io.phase.last_traffic());
            let pause = Nanos(silence.0 / 2).max(SHORTEST_POLL).min(LONGEST_POLL);
            deadline = deadline.min(now.after(pause));
        }

        if self.has_decrypted_input() {
            deadline = Instant::ZERO;
        }

        let reads = self.reader.wants_readiness(&self.io);
        // A failing one may never turn readable, so being writable gets it read until it runs dry.
        let writes = self.writer.is_jammed() || has_unsent_records || (reads && self.is_failing());
        let interest = self.handshake_interest().unwrap_or(Interest::new(reads, writes));
        (!self.io.phase.is_aborted()).then_some(Outlook { interest, deadline, event })
    }

    #[inline(always)]
    fn watches_drain(&self) -> bool {
        used::DRAIN_WATCHES.is_set() && self.writer.watches.has(Watch::Drain)
    }

    #[inline(always)]
    fn watches_flush(&self) -> bool {
        cfg!(feature = "futures") && self.writer.watches.has(Watch::Flush)
    }

    #[inline]
    pub(super) fn is_all_sent(&self) -> bool {
        self.writer.queue().len() == 0 && !self.io.wire.tls_status().has_unsent()
    }

    /// The one rule of timeouts: a clock runs only while the loop waits for this peer.
    #[inline]
    pub(super) fn stamp(&mut self, now: Instant) {
        let awaits_output = !self.is_all_sent() || self.writer.waits_for_peer();
        let holding = match awaits_output {
            true => Holding::Output,
            _ if self.reader.waits_for_rest_of_frame(&self.io) => Holding::Input,
            _ => Holding::Nothing,
        };
        let input_follows_output = self.input_follows_output();
        if input_follows_output {
            self.io.phase.count_output_as_input();
        }
        let read = self.reader.is_held_back() && !input_follows_output;
        let write = self.writer.waits_for_pool();
        self.io.phase.stamp(
            now,
            holding,
            Standing::new(read, write, (read || write) && !awaits_output),
        );
    }

    #[inline]
    fn input_follows_output(&self) -> bool {
        self.reader.is_blocked() && self.writer.waits_for_peer()
    }

    fn excuses(&mut self) -> Excuses {
        let timeouts = self.profiles.timeouts(self.profile);
        let is_set =
            if self.io.phase.is_open() { timeouts.is_stall_set } else { timeouts.is_close_set };
        let has_buffer = self.reader.held().is_lent() || self.writer.queue().is_lent();
        let is_in_the_way = has_buffer && self.io.waiters.waiting_for_pool() > 0;
        Excuses {
            last_delivery: self.io.wire.last_delivery(),
            input_follows_output: self.input_follows_output(),
            may_take_its_time: (!self.io.wire.is_socket() && !is_set && !is_in_the_way)
                || (self.is_failing() && self.reader.is_held_back()),
        }
    }

    #[inline]
    fn tells_writability(&self) -> bool {
        // A handler that pulls may be waiting only to write. Its retry is what tells it of the failure.
        self.writer.is_open()
            && !self.io.phase.is_closed()
            && (!self.is_failing() || self.reader.is_pulled())
    }
}
