//! Input: offered to the handler or pulled by it, and the readers that wait for another's room.

use super::Core;
use super::event::Event;
use super::memory::Memory;
use super::phase::Manner;
use super::record::{Delivery, Fact, InputState, Record};
use super::step::{READS_A_TURN, Visit};
use super::table::Table;
use super::timeouts::Idle;
use super::transport::{Ask, Input, Transport};
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use crate::collections::lists::Place;
use core::ops::Range;

/// # Offers
impl<P: Transport> Core<P> {
    /// Uses one of the visit's reads.
    #[inline(always)]
    pub fn next_input(
        &mut self,
        key: Key,
        visit: &mut Visit,
        memory: &mut Memory<'_>,
    ) -> Option<Event> {
        let event = self.fetch(key, visit, memory);
        if event.is_none() && visit.ask.is_none() {
            visit.reads_left = 0;
        }
        event
    }

    #[inline(always)]
    fn fetch(&mut self, key: Key, visit: &mut Visit, memory: &mut Memory<'_>) -> Option<Event> {
        visit.reads_left -= 1;
        let record = &mut self.table.records[key.index()];
        let ask = if !record.is_listening() {
            return visit.ask.take().and(None);
        } else if record.delivery == Delivery::Pushed {
            visit.ask.take()?
        } else if record.delivery == Delivery::Owed {
            Ask::Again
        } else {
            return visit.ask.take().and_then(|_| record.announce_readable());
        };
        record.delivery = Delivery::Pushed;
        let asks_again = (visit.reads_left > 0).then_some(Ask::Readable);
        if P::has_datagrams() && record.is_datagrams() {
            let event =
                match self.platform.receive_from(key, memory.get(0..self.table.limits.input)) {
                    Ok(received) => Event::Datagram(received),
                    Err(Error::WouldBlock) => return None,
                    Err(error) => Event::Fault(error),
                };
            record.note_traffic(Idle::Read);
            visit.ask = asks_again;
            return Some(event);
        }
        match self.platform.input(key, ask, memory) {
            Input::Bytes { range, is_news, has_more } => {
                if is_news {
                    record.note_traffic(Idle::Read);
                }
                if has_more {
                    visit.ask = asks_again;
                }
                (self.table.turn.offered, self.table.turn.refused_by) = (Some(key), None);
                Some(Event::Read(range))
            }
            Input::End(rest) => {
                record.input = InputState::Ended;
                #[cfg(feature = "std")]
                if let Some(status) = self.platform.exit_status(key) {
                    return Some(Event::Exit(status));
                }
                Some(Event::End(rest))
            }
            Input::Damaged => Some(Event::Fault(Error::DamagedInput)),
            Input::Failed(cause) => {
                record.phase.abort(cause);
                None
            }
            Input::Nothing => None,
        }
    }

    /// The handler has taken so many of the offered bytes. If it left some after a write was refused,
    /// the stream waits for that target's room. `woken_by` is the one that it waited for last.
    #[inline(always)]
    pub fn finish_offer(
        &mut self,
        key: Key,
        offered: Range<usize>,
        taken: usize,
        woken_by: Option<Key>,
        memory: &mut Memory<'_>,
    ) {
        self.table.turn.offered = None;
        let record = &mut self.table.records[key.index()];
        if taken > 0 {
            record.phase.note_input_taken();
        }
        // A handler that paused and resumed within the callback gets another offer anyway.
        if offered.start + taken < offered.end
            && record.is_listening()
            && record.delivery == Delivery::Pushed
        {
            if let Some(target) = self.table.turn.refused_by {
                // A reader whose turn came and brought it nothing has not had its turn.
                let is_first = taken == 0 && woken_by == Some(target);
                let place = if is_first { Place::First } else { Place::Last };
                record.input = InputState::Blocked;
                self.table.blocked.join(target.0, key.0, place);
            } else if offered.len() - taken == self.table.limits.input {
                record.phase.close(Some(Error::InputLimit), Manner::Orderly);
            }
        }
        let awaits_rest = taken == 0 && record.takes_offers();
        self.platform.consume(key, offered, taken, awaits_rest, memory);
    }
}

/// # Pulled reads
impl<P: Transport + ?Sized> Core<P> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn read(
        &mut self,
        id: Id,
        buffer: &mut [u8],
        memory: &mut Memory<'_>,
    ) -> Result<usize, Error> {
        let key = self.changed(id)?;
        let record = &mut self.table.records[key.index()];
        let is_plain = record.is_stream() & record.is_pulled() & record.phase.delivers_input();
        if !is_plain {
            return Err(record.refuse_read());
        } else if self.table.turn.offered == Some(key) {
            // Which of the offered bytes it takes is known only when `on_read` returns.
            return Err(Error::Busy);
        } else if record.has_stopped_reading() || buffer.is_empty() {
            return Ok(0);
        }
        let result = record.pull(|| self.platform.read(key, buffer, memory));
        match result {
            Ok(0) => record.input = InputState::Ended,
            Ok(count) => {
                record.note_traffic(Idle::Read);
                record.phase.note_input_taken();
                // After a short read the transport is empty, and asking again would waste a call.
                if count < buffer.len() {
                    record.delivery = Delivery::Pulled;
                }
            }
            Err(Error::WouldBlock | Error::DamagedInput) => {}
            Err(cause) => {
                record.phase.abort(cause);
                return Err(record.phase.cause().unwrap_or(cause));
            }
        }
        result
    }

    /// Has a future's stream offer its input again. Returns whether that input has ended.
    #[cfg(feature = "futures")]
    #[inline]
    pub fn await_offer(&mut self, id: Id) -> Result<bool, Error> {
        let record = self.find(id)?;
        if record.is_closed() {
            return Err(record.refusal());
        } else if record.has_stopped_reading() {
            return Ok(true);
        } else if record.is_pulled() || !record.has(Fact::Demanded) {
            self.table.schedule.mark_changed(Key::of(id));
            let record = self.table.record(Key::of(id));
            record.delivery = if record.is_pulled() { Delivery::Owed } else { record.delivery };
            record.set(Fact::Demanded, true);
        }
        Ok(false)
    }

    /// That future is no longer in a read, so what arrives stays in the transport.
    #[cfg(feature = "futures")]
    pub fn stop_offers(&mut self, id: Id) {
        if let Ok(key) = self.changed(id) {
            let record = self.table.record(key);
            record.delivery = Delivery::Pulled;
            record.set(Fact::Demanded, false);
        }
    }

    #[cfg(feature = "futures")]
    pub fn receive_from(
        &mut self,
        id: Id,
        buffer: &mut [u8],
    ) -> Result<super::transport::Received, Error> {
        let key = self.changed(id)?;
        let record = &mut self.table.records[key.index()];
        if record.is_closed() {
            return Err(record.refusal());
        }
        let received = record.pull(|| self.platform.receive_from(key, buffer));
        received.inspect(|_| record.note_traffic(Idle::Read))
    }
}

impl Record {
    /// Why it cannot be read now.
    #[cold]
    fn refuse_read(&mut self) -> Error {
        if !self.is_stream() {
            Error::UnknownId
        } else if self.is_closed() {
            self.phase.cause().unwrap_or(Error::Closed)
        } else if !self.is_pulled() {
            Error::InvalidArgument
        } else {
            self.set(Fact::Demanded, true);
            Error::WouldBlock
        }
    }

    /// Says once that there is something to read.
    #[inline]
    pub(super) fn announce_readable(&mut self) -> Option<Event> {
        (self.delivery == Delivery::Pulled).then(|| {
            self.delivery = Delivery::Readable { reads_left: READS_A_TURN };
            Event::Readable
        })
    }

    /// Calls `take` if the handler has been told that there is something. The count keeps a fast
    /// peer from holding a handler that reads until it would block.
    #[inline(always)]
    pub(super) fn pull<T>(&mut self, take: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let reads_left =
            if let Delivery::Readable { reads_left } = self.delivery { reads_left } else { 0 };
        let result = if reads_left > 0 { take() } else { Err(Error::WouldBlock) };
        self.delivery = match result {
            Ok(_) if reads_left > 1 => Delivery::Readable { reads_left: reads_left - 1 },
            _ => Delivery::Pulled,
        };
        self.set(Fact::Demanded, matches!(result, Err(Error::WouldBlock)));
        result
    }
}

/// # Blocked readers
impl Table {
    /// Whether this offer has had a write refused, or has paused or closed its stream.
    pub fn will_offer_again(&mut self, reader: Key) -> bool {
        let has_refusal = self.turn.refused_by.is_some();
        let record = self.record(reader);
        has_refusal || !record.is_listening() || record.delivery != Delivery::Pushed
    }

    /// Whether readers are still blocked on a connection that has room.
    #[inline]
    pub fn is_owed_a_wake(&self, target: Key) -> bool {
        self.blocked.first(target.0).is_some() && self.records[target.index()].has_room()
    }

    /// Unblocks the reader that has waited longest for `target`.
    pub fn unblock_first(&mut self, target: Key) -> Option<Key> {
        let reader = Key(self.blocked.first(target.0)?);
        self.set_input(reader, InputState::Open);
        self.schedule.mark_changed(reader);
        let record = self.record(reader);
        if !record.is_pulled() {
            record.delivery = Delivery::Owed;
        }
        Some(reader)
    }

    /// Changes the state of a connection's input, which may take it out of a queue.
    pub(super) fn set_input(&mut self, key: Key, state: InputState) {
        if core::mem::replace(&mut self.record(key).input, state) == InputState::Blocked {
            self.blocked.leave(key.0);
        }
    }
}
