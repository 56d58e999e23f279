//! When a stream is quiet, so that a shutdown can close it without cutting anything off.

use super::ActiveStream;
use crate::base::error::Error;
use crate::base::time::{Instant, Nanos};
use crate::reactor::client::QUIET_LOOK;

const SILENCE: Nanos = Nanos::millis(500);
/// The first look may come right behind the last byte.
const SILENT_LOOKS: u8 = (SILENCE.0 / QUIET_LOOK.0) as u8 + 1;

/// Which side of a conversation the loop has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::channel) enum Role {
    /// It accepted or adopted the socket.
    Server,
    /// It connected, or the stream is a pipe or a terminal.
    Client,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Speaker {
    Nobody,
    Peer,
    Loop,
}

#[derive(Clone, Copy)]
pub(in crate::channel) struct Conversation {
    pub role: Role,
    last_speaker: Speaker,
    pub closes_when_quiet: bool,
    silent_looks: u8,
}

impl Conversation {
    pub(super) fn new(role: Role) -> Self {
        Self { role, last_speaker: Speaker::Nobody, closes_when_quiet: false, silent_looks: 0 }
    }

    #[inline]
    pub(super) fn note(&mut self, speaker: Speaker) {
        (self.last_speaker, self.silent_looks) = (speaker, 0);
    }

    pub(super) fn end_silence(&mut self) {
        self.silent_looks = 0;
    }
}

impl ActiveStream<'_, '_> {
    /// Counts one look of a shutdown. Returns whether it has been at rest for long enough.
    pub(in crate::channel) fn look_for_quiet(&mut self, is_loop_busy: bool) -> bool {
        let is_at_rest = !is_loop_busy && self.is_at_rest();
        let looks = &mut self.io.conversation.silent_looks;
        *looks = if is_at_rest { looks.saturating_add(1) } else { 0 };
        *looks >= SILENT_LOOKS
    }

    /// The same for a shutdown that has no time left to watch it.
    pub(in crate::channel) fn has_been_quiet(&mut self, now: Instant) -> bool {
        self.io.phase.last_traffic().after(SILENCE) <= now && self.is_at_rest()
    }

    /// Closes in order, unless input has arrived that the selector has yet to report.
    pub(in crate::channel) fn close_quietly(&mut self) {
        let can_peek =
            self.io.wire.is_socket() && self.io.phase.is_open() && !self.reader.has_stopped();
        if can_peek && matches!(self.io.wire.peek(&mut [0]), Ok(1..)) {
            return self.io.conversation.end_silence();
        }
        if self.io.phase.is_connecting() {
            return self.io.phase.abort(Error::Shutdown);
        }
        // A future must not take this for its peer's end.
        self.io.phase.close(self.reader.is_on_demand().then_some(Error::Shutdown));
    }

    pub(in crate::channel) fn is_sending(&mut self) -> bool {
        !self.is_all_sent()
            || !self.writer.has_room()
            || (!self.is_delivered_without_loop() && self.io.wire.undelivered().is_some())
    }

    /// Whether the transport goes on delivering what it has, even once the loop has ended.
    pub(super) fn is_delivered_without_loop(&self) -> bool {
        self.io.wire.is_socket() && self.io.wire.outlives_loop()
    }

    fn is_at_rest(&mut self) -> bool {
        let Conversation { role, last_speaker, .. } = *self.io.conversation;
        if self.io.phase.is_connecting() {
            // A greeting that waits behind a silent client's handshake is not under way.
            return role == Role::Server || self.is_all_sent();
        }
        // What a future waits for shows more than a callback can: whether a reply is still owed.
        let is_reply_owed = self.reader.is_on_demand()
            && match role {
                Role::Server => last_speaker == Speaker::Peer || !self.reader.is_demanded(),
                Role::Client => last_speaker == Speaker::Loop && self.reader.is_demanded(),
            };
        self.is_all_sent()
            && self.writer.has_room()
            && !is_reply_owed
            && !self.reader.has_work_left(&self.io)
    }
}
