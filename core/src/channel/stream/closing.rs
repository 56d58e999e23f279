//! How a connection closes.
//!
//! `close`, `abort` and an error from a callback only change the [phase](super::phase). The flush
//! at the end of the turn does the rest, over as many turns as it takes.
//!
//! **An orderly close** begins with `close`, or when both directions have ended.
//! The handler then hears nothing more until `on_close`.
//!
//! 1. Writes are no longer taken, and the queued output goes on leaving.
//! 2. Once the transport has all of it, the peer is told of the end: by close_notify under TLS, and
//!    then by a FIN. See `settle_ends`.
//! 3. The socket lingers. If it closed with input unread, the kernel would reset the peer, which
//!    could lose our last reply. So it reads and drops input, until the peer has closed too or has
//!    been silent for [`LINGER`]. See `linger`.
//! 4. The dispatcher frees the slot, unblocks the readers that waited to write to it, and calls
//!    `on_close`, once, with the state and the first cause.
//!
//! **After an error from a callback** the output is delivered too, but a reset takes the place of
//! steps 2 and 3. So the peer cannot take half a reply for a whole one.
//!
//! **An abort** goes straight to step 4: queued output is dropped, and the peer is reset. It comes
//! from `abort`, a panic, a failed read, or the stall or connect timeout. An orderly close turns
//! into one if its peer takes none of its output for the close timeout.
//!
//! **After a failed write** nothing more is sent. The input that had arrived is still delivered,
//! since it often says why, and then the connection is aborted with the write's error.

use super::ActiveStream;
use super::quiet::Role;
use crate::base::error::Error;
use crate::base::time::{Instant, Nanos};

/// A closing socket whose peer has not closed waits until it has been silent this long.
const LINGER: Nanos = Nanos::millis(500);

impl ActiveStream<'_, '_> {
    /// Tells the peer of the end of output once the queue is empty, and closes when both
    /// directions are done.
    #[inline]
    pub(super) fn settle_ends(&mut self) {
        let (is_closed, is_connecting) = (self.io.phase.is_closed(), self.io.phase.is_connecting());
        if is_closed {
            self.reader.stop(&mut self.io);
            self.writer.end();
        }
        // Output that was cut short must not look complete to the peer. And a connect is worth
        // finishing for a half-close, but not for a close with nothing to say.
        let may_end = self.io.phase.is_open() || (is_closed && !self.io.phase.is_aborted());
        if may_end && self.writer.finish(&mut self.io) && !self.io.phase.is_broken() {
            // Closing a plain socket tells its peer of the end. TLS has a record for that.
            let close_says_it = self.reader.has_peer_ended()
                && self.io.wire.outlives_loop()
                && self.io.wire.tls_stage().is_none();
            let goes_at_once = is_closed && (is_connecting || close_says_it);
            if !goes_at_once && let Err(error) = self.io.wire.end_output() {
                self.io.phase.fail_output(error);
            }
        }
        if self.is_failing() && (self.reader.is_paused() || self.reader.has_stopped()) {
            self.io.phase.abort(Error::ConnectionReset);
        } else if self.writer.has_ended() && self.reader.has_stopped() {
            self.io.phase.close(None);
        }
    }

    /// The transport has all the output of a closing stream. Returns when to look again, or `None`
    /// to free it now. `deadline` is the close timeout's.
    pub(super) fn linger(&mut self, now: Instant, deadline: Instant) -> Option<Instant> {
        // Input that comes after the close would reset the peer, and cost it the rest of the output.
        let is_broken = self.io.phase.is_broken();
        let expects_input = self.reader.discards(&self.io) && !is_broken;
        let is_safe = self.is_delivered_without_loop() && !is_broken;
        if !expects_input && (is_safe || self.io.phase.is_connecting()) {
            return None;
        }
        let quiet_at = self.io.phase.last_traffic().after(LINGER).min(deadline);
        if expects_input && now < quiet_at {
            return Some(quiet_at);
        }
        let is_server = self.io.conversation.role == Role::Server;
        match self.io.wire.undelivered() {
            Some(ask_again) if now < deadline => return Some(ask_again.min(deadline)),
            // The kernel goes on trying, but nobody will learn how that ends.
            Some(_) if is_safe => self.io.phase.close(Some(Error::TimedOut)),
            Some(_) => self.io.phase.abort(Error::TimedOut),
            // The silence may only mean that the stream was not being read.
            None if expects_input
                && is_server
                && now < deadline
                && self.reader.discard(&mut self.io) =>
            {
                self.stamp(now);
                return Some(now.after(LINGER).min(deadline));
            }
            None => {}
        }
        None
    }

    /// The loop ends. Aborts the stream, unless it has closed and needs the loop no longer.
    /// Returns whether it did.
    pub(in crate::channel) fn cut_unless_delivered(&mut self) -> bool {
        let phase = &self.io.phase;
        let is_over = phase.is_closed() && !phase.is_broken() && self.writer.has_ended();
        let is_cut = !is_over || self.is_sending();
        if is_cut {
            self.io.phase.abort(Error::Shutdown);
            let in_transport = self.io.wire.undelivered_bytes();
            self.writer.note_loss(&mut self.io, in_transport);
        }
        is_cut
    }

    /// Gives up its buffers and its places in the queues, before its slot is freed. Returns whether
    /// it has lost any output.
    pub(in crate::channel) fn release_everything(&mut self) -> bool {
        self.reader.stop(&mut self.io);
        self.reader.release_if_unused(&mut self.io);
        self.writer.drop_queue(&mut self.io);
        let in_records = self.io.wire.tls_status().unsent_bytes;
        self.writer.note_loss(&mut self.io, in_records);
        self.end_tls();
        self.writer.has_lost()
    }
}
