//! Relaying from one socket to another inside the kernel.
//!
//! Once a handler has relayed a large read, its stream is [`Intake::Relaying`]: the next offer is a
//! single byte, which stays in the socket. If the handler relays that too, it leaves together with
//! all that has arrived behind it. Otherwise it is an offer like any other. So a relay waits, ends
//! and times out just as one that copies.

use super::Buffered;
use super::pool::Side;
use super::reader::{Intake, Origin};
use super::sockets::Sockets;
use super::stream::{Active, Kind, Stage};
use crate::base::id::Key;
use crate::connection::memory::Memory;

/// For less, the extra system calls cost more than the two copies.
const LEAST_BYTES: usize = 16 * 1024;

impl<S: Sockets> Buffered<S> {
    /// See [`Transport::splice`](crate::port::Transport::splice).
    pub(super) fn relay(
        &mut self,
        from: Key,
        to: Key,
        offered: usize,
        memory: &mut Memory<'_>,
    ) -> Option<usize> {
        let is_plain = |key: Key| {
            let stream = &self.streams[key.index()];
            (stream.kind, stream.stage) == (Kind::Socket, Stage::Open) && !stream.has_failed()
        };
        let is_probe = self.shared.origin == Origin::Probe;
        if !(is_probe || offered >= LEAST_BYTES)
            || !(is_plain(from) && is_plain(to) && self.shared.sockets.can_splice())
        {
            return None;
        }
        let spliced = is_probe.then(|| self.active(to, memory).splice_from(from)).flatten();
        let source = &mut self.streams[from.index()];
        if spliced.unwrap_or(offered) >= LEAST_BYTES && source.intake == Intake::Open {
            source.intake = Intake::Relaying;
        }
        spliced?;
        self.shared.origin = Origin::Spliced;
        Some(self.streams[to.index()].queue.len())
    }
}

impl<S: Sockets> Active<'_, '_, S> {
    /// Returns how many bytes it has taken from the source. What the socket has no room for cannot
    /// go back there, so the queue is ready for all of it.
    fn splice_from(&mut self, source: Key) -> Option<usize> {
        self.send_queue();
        let limit = self.shared.pool.limit(Side::Output);
        let is_clear =
            self.stream.queue.is_unused() && self.may_send() && !self.stream.has_failed();
        if !is_clear || self.shared.waiters.count() > 0 || !self.grow_queue(limit) {
            return None;
        }
        let start = self.stream.queue.range().start;
        let spliced =
            self.shared.sockets.splice(source, self.key, self.memory.get(start..start + limit));
        if let Some((taken, sent)) = spliced {
            self.stream.queue.extend(taken - sent.unwrap_or(0));
            self.note_send(sent, taken);
        }
        match self.stream.queue.len() {
            0 => self.shared.pool.release(&mut self.stream.queue, Side::Output),
            _ => self.shared.pool.trim(self.memory, &mut self.stream.queue, Side::Output),
        }
        spliced.map(|(taken, _)| taken)
    }
}
