//! A stream's input: getting it from the socket, and keeping what the handler leaves.
//!
//! While the pool has plenty, bytes are read into the scratch buffer, and what the handler leaves
//! is copied to the pool. When it is short, a socket is only *peeked*. What the handler takes is
//! then read off it, and the rest stays in the socket. So a peer that stops in mid-frame fills
//! nothing but its own socket.
//!
//! ```text
//!           1            2                   3
//! Resting ◀────▶ Open ◀──────▶ WaitingForPool ───▶ Granted ──▶ Open
//!    │ 5           │ 4
//!    ▼             ▼
//! Watching     Ended or Lost
//! ```
//!
//! 1. The engine stops or starts taking offers.
//! 2. A frame does not fit in the socket, or a device cannot be peeked; and back, the pool has lent
//!    it a whole input limit, or the frame has arrived after all.
//! 3. The pool has lent a device that limit, and it is to be read at once.
//! 4. The peer has ended its output; or bytes that were peeked could not be read.
//! 5. The engine watches for the peer's end, and unread input would keep the selector firing.

use super::pool::Side::Input as Side;
use super::sockets::Sockets;
use super::stream::{Active, Kind, through};
use crate::base::error::Error;
use crate::connection::transport::{Ask, Input};
use core::ops::Range;

/// Each peek copies the frame from its start, so a longer one would take quadratic time.
const LONGEST_PEEKED_FRAME: usize = 64 * 1024;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Intake {
    #[default]
    Open,
    /// Open, and its next offer is for a [splice](super::splice).
    Relaying,
    Resting,
    Watching,
    WaitingForPool,
    Granted,
    Ended,
    Lost,
}

/// Where the bytes of an offer are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// All are in the stream's buffer.
    Held,
    /// All are in the scratch buffer, and nowhere else.
    Scratch,
    /// The held bytes, and behind them a copy of those in the socket.
    Peeked,
    /// A copy of the first byte in the socket, with none held.
    Probe,
    /// That byte has left already.
    Spliced,
}

/// # Fetching
impl<S: Sockets> Active<'_, '_, S> {
    #[inline(always)]
    pub fn fetch(&mut self, ask: Ask) -> Input {
        let is_plain = (self.stream.intake == Intake::Open) & (self.stream.peeked == 0);
        if ask != Ask::Again
            && is_plain
            && self.shared.pool.is_free_of_input()
            && self.shared.waiters.count() == 0
        {
            self.read_into_scratch(0..0)
        } else {
            self.rarely(|it| it.fetch_with_care(ask))
        }
    }

    #[inline(never)]
    fn fetch_with_care(&mut self, ask: Ask) -> Input {
        let (held, peeked) = (self.stream.held, self.stream.peeked);
        // Whatever is read must be kept if the handler leaves it, though the handler's own writes
        // may empty the shared pool first. Only the reserve is sure to be there.
        let can_keep_anything = self.shared.pool.reserve_holder(Side).is_none()
            && self.shared.waiters.first_reader().is_none()
            && !(held.is_lent() && held.len() == 0);
        match self.stream.intake {
            Intake::Lost => return Input::Failed(self.take_cause()),
            Intake::Relaying if ask == Ask::Readable && held.is_unused() && peeked == 0 => {
                return self.probe_for_splice();
            }
            Intake::Relaying | Intake::Resting | Intake::Watching | Intake::Granted => {
                self.stream.intake = Intake::Open
            }
            Intake::Open | Intake::WaitingForPool | Intake::Ended => {}
        }
        match (ask, self.stream.kind) {
            (Ask::Again, _) if peeked == 0 && held.len() > 0 => {
                self.offer(held.range(), Origin::Held, false)
            }
            (Ask::Again, _) if peeked == 0 && !held.is_lent() => Input::Nothing,
            (_, Kind::Device) if !can_keep_anything => self.read_into_buffer(),
            (_, Kind::Device) => self.read_into_scratch(held.range()),
            _ if can_keep_anything && peeked == 0 && self.shared.pool.has_plenty_for(held) => {
                self.read_into_scratch(held.range())
            }
            _ => self.peek(ask),
        }
    }

    #[inline(always)]
    fn offer(&mut self, range: Range<usize>, origin: Origin, is_news: bool) -> Input {
        self.shared.origin = origin;
        let has_more =
            is_news && origin != Origin::Peeked && range.len() == self.shared.pool.limit(Side);
        Input::Bytes { range, is_news, has_more }
    }

    #[inline(always)]
    fn read_into_scratch(&mut self, held: Range<usize>) -> Input {
        let room = self.shared.pool.limit(Side) - held.len();
        match through!(self.read(self.memory.get(0..room))) {
            Ok(count @ 1..) if held.is_empty() => self.offer(0..count, Origin::Scratch, true),
            Ok(count @ 1..) => {
                self.rarely(|it| it.keep(0..count));
                self.offer(self.stream.held.range(), Origin::Held, true)
            }
            nothing => self.rarely(|it| it.found_nothing(nothing, held)),
        }
    }

    fn probe_for_splice(&mut self) -> Input {
        self.stream.intake = Intake::Open;
        match self.shared.sockets.peek(self.key, self.memory.get(0..1)) {
            Ok(1..) => self.offer(0..1, Origin::Probe, true),
            nothing => self.found_nothing(nothing, 0..0),
        }
    }

    /// A device cannot be peeked, so with the pool short it gets its buffer before it is read.
    fn read_into_buffer(&mut self) -> Input {
        let room = self.shared.pool.room(self.stream.held, Side);
        if room == 0 || !self.grow_held(self.stream.held.len() + room) {
            return self.wait_for_pool();
        }
        self.stop_waiting();
        let end = self.stream.held.range().end;
        let result = through!(self.read(self.memory.get(end..end + room)));
        self.stream.held.extend(result.unwrap_or(0));
        self.shared.pool.trim(self.memory, &mut self.stream.held, Side);
        match result {
            Ok(1..) => self.offer(self.stream.held.range(), Origin::Held, true),
            nothing => self.found_nothing(nothing, self.stream.held.range()),
        }
    }

    fn peek(&mut self, ask: Ask) -> Input {
        let (held, seen, limit) =
            (self.stream.held.len(), self.stream.peeked as usize, self.shared.pool.limit(Side));
        let is_in_place = self.has_whole_limit();
        let is_too_long = !is_in_place && held + seen > LONGEST_PEEKED_FRAME;
        // Asked before the peek, so that no byte can arrive between the two and go unseen.
        let has_ended = (seen > 0 || is_too_long)
            && (self.stream.has_failed() || through!(self.has_peer_ended()) != Ok(false));
        if is_too_long && !has_ended && ask != Ask::Again {
            return self.wait_for_pool();
        }

        // The handler gets one slice, so the socket's bytes go behind the held ones.
        if is_in_place {
            self.grow_held(limit);
        } else {
            self.memory.copy(self.stream.held.range(), 0);
        }
        let start = if is_in_place { self.stream.held.range().start } else { 0 };
        let count = match through!(self.peek(self.memory.get(start + held..start + limit))) {
            Ok(count @ 1..) => count,
            nothing => return self.found_nothing(nothing, self.stream.held.range()),
        };
        let bytes = start..start + held + count;
        if count > seen || ask == Ask::Again {
            self.offer(bytes, Origin::Peeked, count > seen)
        } else if has_ended {
            // Only a read behind the last byte tells an orderly end from a failure.
            let result = self
                .read_exactly(start + held..bytes.end)
                .and_then(|()| through!(self.read(&mut [0])));
            let end = result.ok().filter(|&count| count == 0);
            self.found_nothing(end.ok_or(lost_input(result)), bytes)
        } else if is_in_place {
            self.move_peeked_to_buffer(seen);
            Input::Nothing
        } else if ask == Ask::Readable && self.stream.kind != Kind::Layered {
            // Readable with nothing new: the socket is full, or has no low water mark. Under a
            // layer it only means that a record is incomplete, and the session has room for it.
            self.wait_for_pool()
        } else {
            Input::Nothing
        }
    }

    /// Deals with a read that gave no bytes. `rest` is what the handler has left.
    #[inline(never)]
    fn found_nothing(&mut self, result: Result<usize, Error>, rest: Range<usize>) -> Input {
        match result {
            // The failed write took the error, and all that had arrived is delivered.
            _ if self.stream.has_failed() => Input::Failed(self.take_cause()),
            Ok(_) => {
                self.stop_waiting();
                self.stream.intake = Intake::Ended;
                Input::End(if rest.is_empty() { 0..0 } else { rest })
            }
            Err(Error::WouldBlock) => Input::Nothing,
            Err(Error::DamagedInput) => Input::Damaged,
            Err(error) => Input::Failed(error),
        }
    }

    /// Moves input to the handler's own buffer.
    #[inline]
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        let held = self.stream.held.range();
        if !held.is_empty() {
            let count = held.len().min(buffer.len());
            buffer[..count].copy_from_slice(self.memory.get(held.start..held.start + count));
            self.drop_held(count);
            return Ok(count);
        } else if self.stream.intake == Intake::Lost {
            return Err(self.take_cause());
        }
        match through!(self.read(buffer)) {
            Ok(count @ 1..) => Ok(count),
            nothing => match self.found_nothing(nothing, 0..0) {
                Input::Failed(cause) => Err(cause),
                _ => nothing,
            },
        }
    }

    /// Whether a stream that is pulled has bytes in its socket.
    pub fn has_unread(&mut self) -> bool {
        self.stream.kind != Kind::Device && matches!(through!(self.peek(&mut [0])), Ok(1..))
    }

    /// Reads and drops the input of a closing socket, and returns how much that was.
    pub fn discard(&mut self, most_reads: u8) -> usize {
        let (limit, mut total) = (self.shared.pool.limit(Side), 0);
        for _ in 0..most_reads {
            // The layer is spared what nobody will read.
            match self.shared.sockets.read(self.key, self.memory.get(0..limit)) {
                Ok(0) => self.stream.intake = Intake::Ended,
                Ok(count) => {
                    total += count;
                    continue;
                }
                Err(Error::WouldBlock) => {}
                Err(error) => self.fail(error),
            }
            break;
        }
        total
    }
}

/// # Keeping what is left
impl<S: Sockets> Active<'_, '_, S> {
    /// Drops what the handler took of an offer, and keeps the rest.
    #[inline(never)]
    pub fn keep_rest(&mut self, offered: Range<usize>, taken: usize, awaits_rest: bool) {
        if !awaits_rest {
            self.stop_waiting();
        }
        match self.shared.origin {
            Origin::Scratch if taken == offered.len() => {}
            Origin::Spliced => {}
            Origin::Scratch => self.keep(offered.start + taken..offered.end),
            // Trimming now could give back the very buffer that it has waited for.
            Origin::Held if awaits_rest => {}
            Origin::Held => self.drop_held(taken),
            // More may be in the socket, which keeps it readable.
            Origin::Probe => self.take_peeked(0..taken, 1 - taken),
            Origin::Peeked => {
                let in_socket = offered.len() - self.stream.held.len();
                if awaits_rest && self.has_whole_limit() {
                    return self.move_peeked_to_buffer(in_socket);
                }
                let taken_from_socket = taken.saturating_sub(self.stream.held.len());
                self.drop_held(taken);
                self.take_peeked(0..taken_from_socket, in_socket - taken_from_socket);
            }
        }
    }

    /// Appends bytes of the scratch buffer to the held ones.
    fn keep(&mut self, bytes: Range<usize>) {
        let has_room =
            self.grow_held(self.stream.held.len() + bytes.len()) || self.take_input_reserve();
        assert!(has_room, "a stream is read into the scratch buffer only with the reserve free");
        let place = self.stream.held.extend(bytes.len());
        self.memory.copy(bytes, place.start);
    }

    /// Drops bytes from the front of the held ones, and returns to the pool what it can.
    pub fn drop_held(&mut self, count: usize) {
        self.shared.pool.consume(&mut self.stream.held, Side, count);
        self.shared.pool.trim(self.memory, &mut self.stream.held, Side);
    }

    /// Drops all that the handler has left.
    pub fn forget_input(&mut self) {
        self.stop_waiting();
        self.drop_held(usize::MAX);
        self.set_peeked(0);
    }

    /// Makes room in the socket for the rest of the frame. The buffer holds a whole limit.
    fn move_peeked_to_buffer(&mut self, count: usize) {
        let place = self.stream.held.extend(count);
        self.take_peeked(place, 0);
    }

    /// Takes bytes that have been peeked off the socket, and leaves `left` more of them in it.
    fn take_peeked(&mut self, place: Range<usize>, left: usize) {
        match self.read_exactly(place) {
            Ok(()) => self.set_peeked(left),
            // The handler has seen these bytes, so they must never be offered as new ones.
            Err(error) => {
                self.forget_input();
                self.stream.intake = Intake::Lost;
                self.fail(lost_input(Err(error)));
            }
        }
    }

    /// Fills `place` with bytes that a peek has shown to be there.
    fn read_exactly(&mut self, mut place: Range<usize>) -> Result<(), Error> {
        while !place.is_empty() {
            match through!(self.read(self.memory.get(place.clone())))? {
                0 => return Err(Error::ConnectionReset),
                count => place.start += count,
            }
        }
        Ok(())
    }

    pub fn set_peeked(&mut self, count: usize) {
        if core::mem::replace(&mut self.stream.peeked, count as u32) != count as u32 {
            through!(self.set_low_water(count + 1));
        }
    }
}

/// # Waiting for the pool
impl<S: Sockets> Active<'_, '_, S> {
    fn wait_for_pool(&mut self) -> Input {
        if self.stream.intake == Intake::Open {
            self.stream.intake = Intake::WaitingForPool;
            if self.shared.waiters.first_reader().is_none() {
                self.shared.waiters.hoarder = self.shared.pool.reserve_holder(Side);
            }
            self.shared.waiters.add_reader(self.key);
        }
        Input::Nothing
    }

    #[inline]
    pub fn stop_waiting(&mut self) {
        if self.stream.intake == Intake::WaitingForPool {
            self.stream.intake = Intake::Open;
            self.shared.waiters.remove_reader(self.key);
        }
    }

    /// Lends it a whole input limit, so that it need not wait twice for one frame. Returns whether
    /// its wait is over.
    pub fn grant_input(&mut self) -> bool {
        debug_assert!(self.stream.intake == Intake::WaitingForPool);
        // A relay's clients can fill input's share while they are blocked on the backend. They
        // move only once the backend's answer is read, so the share must not keep that waiting.
        let may_share = self.shared.pool.has_input_share_left()
            || self.shared.waiters.awaited == Some(self.key);
        let is_granted = (may_share && self.grow_held(self.shared.pool.limit(Side)))
            || self.take_input_reserve();
        if is_granted {
            self.stop_waiting();
            self.move_peeked_to_buffer(self.stream.peeked as usize);
            // If a device waited for the selector and had nothing to read, it would keep the empty
            // buffer from the others.
            if self.stream.held.is_lent() && self.stream.held.len() == 0 {
                self.stream.intake = Intake::Granted;
            }
        }
        is_granted
    }

    fn grow_held(&mut self, total: usize) -> bool {
        self.shared.pool.grow(self.memory, &mut self.stream.held, Side, total)
    }

    fn take_input_reserve(&mut self) -> bool {
        self.shared.pool.take_reserve(self.memory, &mut self.stream.held, Side, self.key)
    }

    fn has_whole_limit(&self) -> bool {
        let (held, pool) = (self.stream.held, &self.shared.pool);
        held.len() + pool.spare(held, Side) == pool.limit(Side)
    }
}

/// The cause for a stream whose peeked bytes turned out not to be its last.
fn lost_input(result: Result<usize, Error>) -> Error {
    result.err().filter(|&error| error != Error::WouldBlock).unwrap_or(Error::ConnectionReset)
}
