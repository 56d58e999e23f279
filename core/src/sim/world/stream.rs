//! Stream sockets. Where systems differ they act as Linux does, and a reset loses all that it may.

use super::script::Script;
use super::{Event, StreamId, World, copy_front};
use crate::base::error::Error;
use crate::base::time::Instant;
use crate::buffering::WriteRoom;
use crate::reactor::keys::Ready;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::net::SocketAddr;

pub(super) enum Packet {
    Welcome,
    Refusal,
    Bytes(Vec<u8>),
    End,
    Reset,
}

/// One end of a connection.
#[derive(Default)]
pub(in crate::sim) struct Stream {
    pub address: Option<SocketAddr>,
    pub is_closed: bool,
    pub(super) is_established: bool,
    /// Arrived and not yet read.
    pub(super) input: VecDeque<u8>,
    pub(super) input_ended: bool,
    pub(super) has_failed: bool,
    /// The first call to meet the failure takes it.
    pub(super) error: Option<Error>,
    /// Present if the test plays this end.
    pub(super) script: Option<Script>,
    /// Bytes on their way to this end.
    incoming: usize,
    /// Packets keep their order, so none reaches this end before the last.
    last_arrival: Instant,
    /// When this end last read something.
    last_read: Option<Instant>,
    /// Fewer bytes than this do not make it readable.
    low_water: usize,
    output_ended: bool,
    /// It has reset the connection, and its bytes that are still on their way are lost.
    has_reset: bool,
}

impl StreamId {
    /// The two ends of a connection are neighbours.
    pub fn other(self) -> Self {
        Self(self.0 ^ 1)
    }
}

impl World {
    pub fn stream_readiness(&self, id: StreamId) -> Ready {
        let stream = &self[id];
        let has_enough = stream.input.len() >= stream.low_water.max(1) || self.is_full(id);
        let is_readable = has_enough || stream.input_ended || stream.has_failed;
        Ready::new(is_readable, self.wakes_a_writer(self.room(id)) || stream.has_failed)
    }

    /// Unix sockets ignore the mark.
    pub fn set_low_water(&mut self, id: StreamId, bytes: usize) {
        if self[id].is_tcp() {
            self[id].low_water = bytes;
        }
    }

    pub fn has_peer_ended(&self, id: StreamId) -> Result<bool, Error> {
        let stream = &self[id];
        match stream.has_failed {
            true => Err(stream.error.unwrap_or(Error::ConnectionReset)),
            false => Ok(stream.input_ended),
        }
    }

    /// Half of what is free, since Linux charges its own overhead to the same buffer.
    pub fn write_room(&self, id: StreamId) -> WriteRoom {
        let free = if self[id].has_failed { self.window } else { self.room(id) };
        WriteRoom::new(free.div_ceil(2), self.window.div_ceil(2))
    }

    /// Unix sockets cannot tell.
    pub fn last_delivery(&self, id: StreamId) -> Option<Instant> {
        self[id.other()].last_read.filter(|_| self[id].is_tcp())
    }

    pub fn finish_connect(&mut self, id: StreamId) -> Result<(), Error> {
        let stream = &mut self[id];
        if stream.is_established { Ok(()) } else { Err(stream.error.unwrap_or(Error::WouldBlock)) }
    }

    pub fn peek_stream(&mut self, id: StreamId, buffer: &mut [u8]) -> Result<usize, Error> {
        let stream = &mut self[id];
        let len = stream.input.len().min(buffer.len());
        copy_front(&stream.input, &mut buffer[..len]);
        match len {
            0 if stream.input_ended => Ok(0),
            0 if stream.has_failed => stream.error.take().map_or(Ok(0), Err),
            0 => Err(Error::WouldBlock),
            _ => Ok(len),
        }
    }

    pub fn read_stream(&mut self, id: StreamId, buffer: &mut [u8]) -> Result<usize, Error> {
        let most = self[id].input.len().clamp(1, buffer.len());
        let most = self.dice.split(most);
        let len = self.peek_stream(id, &mut buffer[..most])?;
        if len > 0 {
            self[id].input.drain(..len);
            self.offer_room(id);
            self.run_due();
        }
        Ok(len)
    }

    /// No fault cuts a write short of `promised` bytes.
    pub fn write_stream(
        &mut self,
        id: StreamId,
        bytes: &[u8],
        promised: usize,
    ) -> Result<usize, Error> {
        let stream = &mut self[id];
        if stream.has_failed || stream.output_ended {
            return Err(stream.error.take().unwrap_or(Error::ConnectionReset));
        }
        let fits = self.room(id).min(bytes.len());
        let len = self.dice.shorten(fits).max(fits.min(promised));
        self.transmit(id, &bytes[..len]);
        self.run_due();
        if len > 0 { Ok(len) } else { Err(Error::WouldBlock) }
    }

    pub fn end_stream(&mut self, id: StreamId) -> Result<(), Error> {
        if self[id].has_failed {
            return Err(Error::ConnectionReset);
        } else if !core::mem::replace(&mut self[id].output_ended, true) {
            self.enqueue(id.other(), Packet::End);
        }
        Ok(())
    }

    /// An orderly close, unless there is input that will now never be read.
    pub fn close_stream(&mut self, id: StreamId) {
        if self[id].input.is_empty() && self[id].is_established {
            let _ = self.end_stream(id);
            self[id].is_closed = true;
        } else {
            self.reset_stream(id);
        }
    }

    pub fn reset_stream(&mut self, id: StreamId) {
        let stream = &mut self[id];
        (stream.is_closed, stream.input) = (true, VecDeque::new());
        if !stream.has_failed {
            (stream.has_failed, stream.has_reset) = (true, true);
            self.enqueue(id.other(), Packet::Reset);
        }
    }

    pub fn bytes_under_way(&self, id: StreamId) -> usize {
        self[id.other()].incoming
    }

    pub fn last_byte_arrives(&self, id: StreamId) -> Option<Instant> {
        let other = &self[id.other()];
        (other.incoming > 0 && !self[id].has_failed).then_some(other.last_arrival)
    }

    /// How many more bytes this end can send.
    pub(super) fn room(&self, id: StreamId) -> usize {
        let other = &self[id.other()];
        if self[id].is_established { self.window - other.input.len() - other.incoming } else { 0 }
    }

    /// Linux wakes a writer only once a third of the buffer is free.
    fn wakes_a_writer(&self, free: usize) -> bool {
        free >= self.window.div_ceil(3)
    }

    /// Whether the other end will send no more until this one reads. A script fills the window to
    /// its last byte, but the loop, connected to itself, waits to be woken.
    fn is_full(&self, id: StreamId) -> bool {
        let free = self.window - self[id].input.len();
        if self[id.other()].script.is_some() { free == 0 } else { !self.wakes_a_writer(free) }
    }

    /// Tells the other end that this one has read something.
    pub(super) fn offer_room(&mut self, id: StreamId) {
        self[id].last_read = Some(self.now);
        self.moves += 1;
        if self[id.other()].script.as_ref().is_some_and(Script::has_unsent) {
            self.schedule(self.now, Event::Wake(id.other()));
        }
    }

    pub(super) fn transmit(&mut self, id: StreamId, mut bytes: &[u8]) {
        self[id.other()].incoming += bytes.len();
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(self.dice.split(bytes.len()));
            self.enqueue(id.other(), Packet::Bytes(piece.to_vec()));
            bytes = rest;
        }
    }

    pub(super) fn enqueue(&mut self, to: StreamId, packet: Packet) {
        let at = self[to].last_arrival.max(self.now + self.dice.delay());
        self[to].last_arrival = at;
        self.schedule(at, Event::Packet(to, packet));
    }

    pub(super) fn arrive(&mut self, id: StreamId, packet: Packet) {
        let is_lost = self[id.other()].has_reset;
        let stream = &mut self[id];
        if let Packet::Bytes(bytes) = &packet {
            stream.incoming -= bytes.len();
        }
        match packet {
            _ if stream.has_failed => {}
            Packet::Welcome => stream.is_established = true,
            Packet::Refusal => stream.fail(Error::ConnectionRefused),
            Packet::Reset => stream.fail(Error::ConnectionReset),
            Packet::Bytes(_) | Packet::End if is_lost => {}
            Packet::Bytes(_) if stream.is_closed => self.reset_stream(id),
            Packet::Bytes(bytes) => stream.input.extend(bytes),
            Packet::End => stream.input_ended = true,
        }
        self.play(id);
    }
}

impl Stream {
    fn is_tcp(&self) -> bool {
        self.address.is_some()
    }

    fn fail(&mut self, error: Error) {
        (self.has_failed, self.error) = (true, Some(error));
    }
}
