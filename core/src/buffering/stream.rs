//! What the buffering keeps for each key, and the one place where its bytes meet the sockets.

use super::Shared;
use super::layer::SessionStatus;
use super::pool::Buffer;
use super::reader::Intake;
use super::sockets::{Sockets, WriteRoom};
use super::writer::Flow;
use crate::base::error::Error;
use crate::base::id::Key;
use crate::connection::memory::Memory;

#[derive(Clone, Copy, Default)]
pub(super) struct Stream {
    /// What the handler has left is `held`, followed by the first `peeked` bytes in the socket.
    pub held: Buffer,
    /// The socket's low water mark is always one more, so it is readable only with something new.
    pub peeked: u32,
    pub intake: Intake,
    pub queue: Buffer,
    pub flow: Flow,
    /// How much it has sent since the last flush, in the writer's units.
    pub units_sent: u16,
    pub has_sent: bool,
    /// How much of the socket was free at the last look for a refused write, in 255ths.
    pub room_seen: u8,
    pub kind: Kind,
    pub stage: Stage,
}

/// What is under a key.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Socket,
    /// A socket whose bytes pass through the layer.
    Layered,
    /// It can be peeked, but has no way to tell its peer of an end.
    Pipe,
    /// It can do neither: a serial port, or a datagram socket.
    Device,
}

/// How far a stream has come in reaching its peer. [`opening`](super::opening) has the transitions.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Stage {
    #[default]
    Open,
    LookingUp,
    Connecting,
    /// A connect could not be made, so the sockets hold nothing under its key.
    Absent,
    #[cfg_attr(not(feature = "tls"), allow(dead_code, reason = "only `start_tls` switches"))]
    Switching,
    Handshaking,
    /// Its handshake has failed, and it is a plain socket that is closing.
    Refused,
}

/// A stream together with all that it needs to move bytes.
pub(super) struct Active<'a, 'm, S> {
    pub key: Key,
    pub stream: &'a mut Stream,
    pub shared: &'a mut Shared<S>,
    pub memory: &'a mut Memory<'m>,
}

/// Calls the method of this name on the layer if the stream has a session, and otherwise on the
/// sockets.
macro_rules! through {
    ($active:ident.$method:ident($($argument:expr),*)) => {
        match ($active.stream.kind, &mut $active.shared.slot.layer) {
            ($crate::buffering::stream::Kind::Layered, Some(layer)) => {
                layer.$method(&mut $active.shared.sockets, $active.key, $($argument),*)
            }
            _ => $active.shared.sockets.$method($active.key, $($argument),*),
        }
    };
}

pub(super) use through;

impl Stream {
    pub fn is_socket(&self) -> bool {
        matches!(self.kind, Kind::Socket | Kind::Layered)
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        matches!(self.flow, Flow::Failed { .. })
    }

    #[cfg(feature = "sim")]
    pub fn pool_waits(&self) -> u32 {
        u32::from(self.intake == Intake::WaitingForPool)
            + u32::from(self.flow == Flow::WaitingForPool)
    }

    /// Checks what holds between any two turns, and returns the bytes of the pool that it has.
    #[cfg(feature = "sim")]
    pub fn assert_invariants(
        &self,
        key: Key,
        pool: &super::Pool,
        waiters: &super::Waiters,
    ) -> usize {
        use super::pool::Side;

        let (waits, polls) = (self.intake == Intake::WaitingForPool, self.flow.polls());
        assert!(
            self.held.len() + self.peeked as usize <= pool.limit(Side::Input),
            "it keeps at most a limit"
        );
        assert_eq!(waiters.has_reader(key), waits, "a reader that waits is in the queue");
        assert!(!waits || !self.held.is_reserve(), "the reserve is enough");
        assert!(!polls || !self.queue.is_lent(), "only an empty writer polls");
        assert!(!polls || self.queue.wanted() > 0, "a writer polls for a refused write");
        assert!(
            !matches!(self.flow, Flow::Ended | Flow::Failed { .. }) || self.queue.len() == 0,
            "output is queued after its end"
        );
        let lent = [(self.held, Side::Input), (self.queue, Side::Output)].map(|(buffer, side)| {
            assert_eq!(buffer.is_reserve(), pool.reserve_holder(side) == Some(key));
            pool.lent_bytes(buffer, side)
        });
        lent.into_iter().sum()
    }
}

impl<S> Shared<S> {
    /// What a stream's session holds. A plain stream holds nothing.
    #[inline]
    pub(super) fn session(&self, key: Key, stream: &Stream) -> SessionStatus {
        match &self.slot.layer {
            Some(layer) if stream.kind == Kind::Layered => layer.status(key),
            _ => SessionStatus::default(),
        }
    }
}

impl<S: Sockets> Active<'_, '_, S> {
    /// Makes a rare call on a copy, and copies its result. The common path can then keep both in
    /// registers, since nothing takes their addresses.
    #[inline(always)]
    pub fn rarely<R: Clone>(&mut self, call: impl FnOnce(&mut Active<'_, '_, S>) -> R) -> R {
        let memory = &mut self.memory.reborrow();
        call(&mut Active { key: self.key, stream: self.stream, shared: self.shared, memory })
            .clone()
    }

    /// How much the socket would take, given that a write of `wanted` bytes is at hand.
    pub fn socket_room(&mut self, wanted: usize) -> Option<WriteRoom> {
        if self.stream.stage != Stage::Open {
            return None;
        } else if self.stream.kind != Kind::Layered {
            return self.shared.sockets.write_room(self.key, wanted);
        }
        // Records are larger than their content. If an eighth does not cover that, the session
        // keeps the rest of the last one.
        let room = self.shared.sockets.write_room(self.key, wanted + wanted / 7 + 1)?;
        let has_unsent = self.shared.session(self.key, self.stream).unsent_bytes > 0;
        let now = if has_unsent { 0 } else { room.now - room.now / 8 };
        Some(WriteRoom::new(now, room.when_empty - room.when_empty / 8))
    }

    /// Sends nothing more, or the peer would get a stream with a hole. The engine hears of it next.
    #[cold]
    pub fn fail(&mut self, cause: Error) {
        if !self.stream.has_failed() {
            self.drop_queue(Flow::Failed { has_lost: false });
            self.note_cause(cause);
        }
    }

    pub fn note_cause(&mut self, cause: Error) {
        if cause != Error::ConnectionReset {
            // With no room for it the stream still fails, as one that was reset.
            let _ = self.shared.causes.push((self.key, cause));
        }
    }

    /// Why it has failed. The engine keeps the first answer.
    #[cold]
    pub fn take_cause(&mut self) -> Error {
        let place = self.shared.causes.iter().position(|&(key, _)| key == self.key);
        place.map_or(Error::ConnectionReset, |place| self.shared.causes.swap_remove(place).1)
    }

    pub fn note_loss(&mut self, bytes: usize) {
        if let Flow::Failed { has_lost } = &mut self.stream.flow {
            *has_lost |= bytes > 0;
        }
        self.shared.dropped_bytes = self.shared.dropped_bytes.wrapping_add(bytes);
    }
}
