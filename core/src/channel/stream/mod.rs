//! A stream: a TCP or Unix socket, a pipe or a serial port.
//!
//! It is three state machines side by side. The [`phase`] says where it is in its life, and the
//! [`reader`] and the [`writer`] each look after one direction. Read [`writer`] for what happens
//! when a write is refused, and [`closing`] for how a connection closes.
//!
//! Nothing here calls a handler. A step returns what the handler is to be told, and the dispatcher
//! tells it before it takes the next step.

mod clocks;
mod closing;
mod handshake;
mod phase;
mod quiet;
mod reader;
mod steps;
mod wire;
mod writability;
mod writer;

pub(super) use self::clocks::{Holding, Stamp, Standing};
pub(super) use self::handshake::TlsStage;
pub(super) use self::phase::Phase;
pub(super) use self::quiet::Role;
pub(crate) use self::reader::{Answer, Found, Offer, Trigger};
pub(super) use self::writability::Writability;
pub(super) use self::writer::{Produce, Route};

use self::quiet::{Conversation, Speaker};
use self::reader::Reader;
use self::wire::{Wire, WireKind};
use self::writer::Writer;
use super::pool::{Buffer, Memory, Pool, Side};
use super::profiles::{ProfileId, Profiles};
use super::table::Origin;
use super::timeouts::Idle;
use super::tls::OptionalTls;
use super::transport::{Medium, Transport};
use super::waiters::Waiters;
use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::used;

/// A stream at rest, in its slot of the table.
#[derive(Clone, Copy)]
pub(crate) struct Stream {
    phase: Phase,
    reader: Reader,
    writer: Writer,
    wire: WireKind,
    pub(super) conversation: Conversation,
    pub(super) origin: Origin,
}

/// A stream together with all that it needs to take a step.
pub(crate) struct ActiveStream<'a, 'm> {
    reader: &'a mut Reader,
    writer: &'a mut Writer,
    profiles: &'a Profiles,
    profile: ProfileId,
    io: Io<'a, 'm>,
}

/// What all streams share.
pub(super) struct Resources<'a, 'm> {
    pub transport: &'a mut dyn Transport,
    pub tls: &'a mut OptionalTls,
    pub pool: &'a mut Pool,
    pub memory: &'a mut Memory<'m>,
    pub waiters: &'a mut Waiters,
    pub profiles: &'a Profiles,
}

/// What the reader and the writer both work with.
struct Io<'a, 'm> {
    phase: &'a mut Phase,
    conversation: &'a mut Conversation,
    wire: Wire<'a>,
    pool: &'a mut Pool,
    memory: &'a mut Memory<'m>,
    waiters: &'a mut Waiters,
}

impl Io<'_, '_> {
    /// Bytes have moved in this direction.
    #[inline]
    fn note_traffic(&mut self, direction: Idle) {
        self.phase.note_traffic(direction);
        self.conversation.note(if direction == Idle::Read { Speaker::Peer } else { Speaker::Loop });
    }

    /// Moves a buffer to the reserve, unless another stream has that.
    fn take_reserve(&mut self, buffer: &mut Buffer, side: Side) -> bool {
        self.pool.take_reserve(self.memory, buffer, side, self.wire.key())
    }
}

impl Stream {
    /// A stream over what the transport has opened. One that failed to open is aborted at once.
    #[inline(always)]
    pub(super) fn new(opened: Result<Medium, Error>, is_connecting: bool, origin: Origin) -> Self {
        used::CONNECTS.set_if(is_connecting);
        used::DEVICES.set_if(!matches!(opened, Ok(Medium::Socket)));
        let (phase, reader, writer) = match opened {
            _ if is_connecting => (Phase::CONNECTING, Reader::OPEN, Writer::CONNECTING),
            Ok(Medium::Reader) => (Phase::OPEN, Reader::OPEN, Writer::ENDED),
            Ok(Medium::Writer) => (Phase::OPEN, Reader::ENDED, Writer::OPEN),
            _ => (Phase::OPEN, Reader::OPEN, Writer::OPEN),
        };
        let wire = match opened {
            Ok(Medium::Socket) => WireKind::Socket,
            Ok(_) => WireKind::Device,
            Err(_) => WireKind::Absent,
        };
        let is_server = !is_connecting && wire == WireKind::Socket;
        let conversation = Conversation::new(if is_server { Role::Server } else { Role::Client });
        let mut stream = Self { phase, reader, writer, wire, conversation, origin };
        match opened {
            Ok(Medium::Listener) => stream.phase.abort(Error::InvalidArgument),
            Ok(_) => {}
            Err(error) => stream.phase.abort(error),
        }
        stream
    }

    #[inline(always)]
    pub(super) fn activate<'a, 'm>(
        &'a mut self,
        key: Key,
        resources: Resources<'a, 'm>,
    ) -> ActiveStream<'a, 'm> {
        let Resources { transport, tls, pool, memory, waiters, profiles } = resources;
        let Self { phase, reader, writer, wire, conversation, origin } = self;
        let io = Io {
            phase,
            conversation,
            wire: Wire::new(transport, tls, wire, key),
            pool,
            memory,
            waiters,
        };
        ActiveStream { reader, writer, profiles, profile: origin.profile, io }
    }

    #[inline]
    pub(super) fn phase(&self) -> &Phase {
        &self.phase
    }

    #[inline]
    pub(super) fn phase_mut(&mut self) -> &mut Phase {
        &mut self.phase
    }

    /// Whether the transport holds anything under its key.
    pub(super) fn is_attached(&self) -> bool {
        self.wire != WireKind::Absent
    }

    #[inline]
    pub(super) fn takes_writes(&self) -> bool {
        self.writer.is_open() && !self.phase.is_closed()
    }

    /// The error for a write. A handler that pulls may never read again, so it hears of a failed
    /// write from the next one. Any other hears of it in `on_close`, behind the last input.
    #[inline]
    pub(super) fn check_writable(&self) -> Result<(), Error> {
        match self.phase.is_failing() && self.reader.is_pulled() {
            _ if !self.takes_writes() => Err(Error::Closed),
            true => self.phase.cause().map_or(Ok(()), Err),
            false => Ok(()),
        }
    }

    /// Whether no write has been refused, and the queue is under its water marks.
    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.writer.has_room()
    }

    #[inline]
    pub(super) fn queued_bytes(&self) -> usize {
        self.writer.queue().len()
    }

    pub(super) fn waits_for_pool(&self) -> bool {
        self.reader.waits_for_pool()
            || self.writer.waits_for_pool()
            || self.writer.waits_for_flush()
    }

    #[cfg(feature = "sim")]
    pub(super) fn pool_waits(&self) -> u32 {
        u32::from(self.reader.waits_for_pool()) + u32::from(self.writer.waits_for_pool())
    }

    /// Checks what holds between any two turns, and returns the bytes of the pool that it has.
    #[cfg(feature = "sim")]
    pub(super) fn assert_invariants(&self, key: Key, pool: &Pool, waiters: &Waiters) -> usize {
        self.reader.assert_invariants(pool.limit(Side::Input));
        self.writer.assert_invariants();
        let is_queued = self.reader.is_blocked() || self.reader.waits_for_pool();
        assert_eq!(waiters.is_queued(key), is_queued, "a reader that waits is in a queue");
        let buffers = [(self.reader.held(), Side::Input), (self.writer.queue(), Side::Output)];
        let lent = buffers.into_iter().map(|(buffer, side)| {
            assert_eq!(buffer.is_reserve(), pool.reserve_holder(side) == Some(key));
            pool.lent_bytes(buffer, side)
        });
        lent.sum()
    }
}
