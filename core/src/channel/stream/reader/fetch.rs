//! Getting bytes from the transport: into the scratch buffer, into the pool, or by a peek.
//!
//! While the pool has plenty, bytes are read into the scratch buffer, and what the handler leaves
//! is copied to the pool. When it is short, a socket is only *peeked*. What the handler takes is
//! then read off it, and the rest stays in the socket. So a peer that stops in mid-frame fills
//! nothing but its own socket.

use super::offer::Origin;
use super::{Found, OfferState, Reader, State, Trigger};
use crate::base::error::Error;
use crate::channel::pool::Side::Input;
use crate::channel::stream::{Io, Role};
use crate::channel::timeouts::Idle;
use core::ops::Range;

/// Each peek copies the frame from its start, so a longer one would take quadratic time.
const LONGEST_PEEKED_FRAME: usize = 64 * 1024;

/// A read of this much is more than a peer's last words.
const A_DOWNLOAD: usize = 16 * 1024;

impl Reader {
    #[inline]
    pub(super) fn fetch(&mut self, io: &mut Io<'_, '_>, trigger: Trigger) -> Option<Found> {
        // Whatever is read must be kept if the handler leaves it, though the handler's own writes
        // may empty the shared pool first. Only the reserve is sure to be there.
        let can_keep_anything = io.pool.reserve_holder(Input).is_none()
            && !io.waiters.any_for_input()
            && !self.is_unfilled();
        if !io.wire.is_socket() && !can_keep_anything {
            self.read_into_buffer(io)
        } else if !io.wire.is_socket()
            || (can_keep_anything && self.peeked == 0 && io.pool.has_plenty_for(self.held))
        {
            self.read_into_scratch(io)
        } else {
            self.peek(io, trigger)
        }
    }

    #[inline]
    fn read_into_scratch(&mut self, io: &mut Io<'_, '_>) -> Option<Found> {
        let room = io.pool.limit(Input) - self.held.len();
        match io.wire.read(io.memory.get(0..room)) {
            Ok(count @ 1..) => {
                io.note_traffic(Idle::Read);
                if self.held.len() == 0 {
                    return self.begin_offer(0..count, Origin::Scratch);
                }
                self.keep(io, 0..count);
                self.begin_offer(self.held.range(), Origin::Held)
            }
            nothing => self.found_nothing(io, nothing, self.held.range()),
        }
    }

    /// A device cannot be peeked, so with the pool short it gets its buffer before it is read.
    fn read_into_buffer(&mut self, io: &mut Io<'_, '_>) -> Option<Found> {
        let room = io.pool.room(self.held, Input);
        let total = self.held.len() + room;
        if room == 0 || !io.pool.grow(io.memory, &mut self.held, Input, total) {
            self.wait_for_pool(io);
            return None;
        }
        self.stop_waiting(io);
        let end = self.held.range().end;
        let result = io.wire.read(io.memory.get(end..end + room));
        self.held.extend(result.unwrap_or(0));
        io.pool.trim(io.memory, &mut self.held, Input);
        match result {
            Ok(1..) => {
                io.note_traffic(Idle::Read);
                self.begin_offer(self.held.range(), Origin::Held)
            }
            nothing => self.found_nothing(io, nothing, self.held.range()),
        }
    }

    fn peek(&mut self, io: &mut Io<'_, '_>, trigger: Trigger) -> Option<Found> {
        let (held, seen, limit) = (self.held.len(), self.peeked as usize, io.pool.limit(Input));
        let is_owed = self.offer == OfferState::Owed;
        let is_in_place = self.has_whole_limit(io);
        let is_too_long = !is_in_place && held + seen > LONGEST_PEEKED_FRAME;
        // Asked before the peek, so that no byte can arrive between the two and go unseen.
        let has_ended = (seen > 0 || is_too_long)
            && (io.phase.is_failing() || io.wire.has_peer_ended() != Ok(false));
        if is_too_long && !has_ended && !is_owed {
            self.wait_for_pool(io);
            return None;
        }

        // The handler gets one slice, so the socket's bytes go behind the held ones.
        if is_in_place {
            io.pool.grow(io.memory, &mut self.held, Input, limit);
        } else {
            io.memory.copy(self.held.range(), 0);
        }
        let start = if is_in_place { self.held.range().start } else { 0 };
        let count = match io.wire.peek(io.memory.get(start + held..start + limit)) {
            Ok(count @ 1..) => count,
            nothing => return self.found_nothing(io, nothing, self.held.range()),
        };
        let bytes = start..start + held + count;
        if count > seen {
            io.note_traffic(Idle::Read);
        }
        if count > seen || is_owed {
            self.begin_offer(bytes, Origin::Peeked)
        } else if has_ended {
            // Only a read behind the last byte tells an orderly end from a failure.
            let drained = io.wire.read_peeked(io.memory.get(start + held..bytes.end));
            let result = drained.and_then(|()| io.wire.read(&mut [0]));
            let end = result.ok().filter(|&count| count == 0);
            self.found_nothing(io, end.ok_or(lost_input(result)), bytes)
        } else {
            // Readable with nothing new: the socket is full, or has no low water mark. Under TLS
            // it only means that a record is incomplete, and the session has room for the frame.
            if is_in_place {
                self.move_peeked_to_buffer(io, seen);
            } else if trigger == Trigger::Readable && io.wire.tls_stage().is_none() {
                self.wait_for_pool(io);
            }
            None
        }
    }

    /// Makes room in the socket for the rest of the frame. The buffer holds a whole limit.
    pub(super) fn move_peeked_to_buffer(&mut self, io: &mut Io<'_, '_>, count: usize) {
        let place = self.held.extend(count);
        self.read_peeked(io, place, 0);
    }

    /// Takes bytes that have been peeked off the socket, and leaves `left` more of them in it.
    pub(super) fn read_peeked(&mut self, io: &mut Io<'_, '_>, place: Range<usize>, left: usize) {
        // The handler has seen these bytes, so they must never be offered as new ones.
        if let Err(error) = io.wire.read_peeked(io.memory.get(place)) {
            io.phase.abort(lost_input(Err(error)));
        }
        self.set_peeked(io, left);
    }

    /// Deals with a read that gave no bytes. `rest` is what the handler has left.
    pub(super) fn found_nothing(
        &mut self,
        io: &mut Io<'_, '_>,
        result: Result<usize, Error>,
        rest: Range<usize>,
    ) -> Option<Found> {
        match result {
            // The failed write took the error, and all that had arrived is delivered.
            _ if io.phase.is_failing() => io.phase.abort(Error::ConnectionReset),
            Ok(_) => {
                self.stop_waiting(io);
                self.state = State::Ended;
                return Some(Found::End(if rest.is_empty() { 0..0 } else { rest }));
            }
            Err(Error::WouldBlock) => {}
            Err(Error::DamagedInput) => return Some(Found::Damage),
            Err(error) => io.phase.abort(error),
        }
        None
    }

    /// Reads and drops input. Returns whether there was any.
    pub fn discard(&mut self, io: &mut Io<'_, '_>) -> bool {
        match io.wire.read_unwanted(io.memory.get(0..io.pool.limit(Input))) {
            Ok(count @ 1..) => {
                // A server lingers for as long as an upload goes on, so that its early reply
                // arrives. A client has no use for the rest of a download.
                match io.conversation.role {
                    Role::Server => io.note_traffic(Idle::Read),
                    Role::Client if count >= io.pool.limit(Input).min(A_DOWNLOAD) => {
                        io.phase.stop_lingering()
                    }
                    Role::Client => {}
                }
                true
            }
            nothing => {
                self.found_nothing(io, nothing, 0..0);
                false
            }
        }
    }
}

/// The cause for a stream whose peeked bytes turned out not to be its last.
fn lost_input(result: Result<usize, Error>) -> Error {
    result.err().filter(|&error| error != Error::WouldBlock).unwrap_or(Error::ConnectionReset)
}
