//! Writing, and what follows when a write is refused.
//!
//! The transport takes the bytes or refuses them. After a refusal the handler has `Error::Full` or a
//! short count, and gets `on_writability(false)`. If it was reading and leaves the input untaken,
//! that reader is blocked on this connection: it is not read, so its own peer is slowed down in
//! turn. Once the transport has room and holds no more than the low water mark, the handler gets
//! `on_writability(true)`, and each blocked reader in turn is offered its input again.

use super::Core;
use super::memory::Memory;
use super::phase::Phase;
use super::record::Fact;
use super::timeouts::Idle;
use super::transport::{Occasion, Outflow, Produce, Transport};
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use core::net::{IpAddr, SocketAddr};

impl<P: Transport + ?Sized> Core<P> {
    /// Takes all of the `len` bytes that `produce` emits, or none.
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn write(
        &mut self,
        id: Id,
        len: usize,
        produce: Produce<'_>,
        memory: &mut Memory<'_>,
    ) -> Result<(), Error> {
        if len > self.table.limits.output {
            return self.admits_write(id, 0).and(Err(Error::TooLarge));
        } else if !self.admits_write(id, len)? {
            produce(&mut |_| {});
            return Ok(());
        }
        let key = Key::of(id);
        let queued = self.platform.write(key, len, produce, memory);
        self.note_write(key, queued);
        queued.map(drop).ok_or(Error::Full)
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn write_some(
        &mut self,
        id: Id,
        bytes: &[u8],
        memory: &mut Memory<'_>,
    ) -> Result<usize, Error> {
        if !self.admits_write(id, bytes.len())? {
            return Ok(bytes.len());
        }
        let key = Key::of(id);
        let (taken, queued) = self.platform.write_some(key, bytes, memory);
        self.note_write(key, (taken == bytes.len()).then_some(queued));
        Ok(taken)
    }

    pub fn relay(
        &mut self,
        from: Id,
        to: Id,
        bytes: &[u8],
        memory: &mut Memory<'_>,
    ) -> Result<usize, Error> {
        if memory.lends(bytes)
            && self.table.turn.offered == Some(Key::of(from))
            && self.admits_write(to, 0)?
            && let Some(queued) =
                self.platform.splice(Key::of(from), Key::of(to), bytes.len(), memory)
        {
            self.note_write(Key::of(to), Some(queued));
            return Ok(bytes.len());
        }
        self.write_some(to, bytes, memory)
    }

    /// Sends what the transport can of a file. Returns whether the rest is to be copied.
    #[cfg(feature = "std")]
    pub fn send_file(
        &mut self,
        id: Id,
        file: &std::fs::File,
        range: &mut core::ops::Range<u64>,
        memory: &mut Memory<'_>,
    ) -> Result<bool, Error> {
        if !self.admits_write(id, 0)? {
            return Ok(true);
        }
        let key = Key::of(id);
        let is_to_copy = self.platform.send_file(key, file, range, memory);
        if !is_to_copy && !range.is_empty() {
            self.note_write(key, None);
        }
        Ok(is_to_copy)
    }

    pub fn send_to(
        &mut self,
        id: Id,
        bytes: &[u8],
        local: Option<IpAddr>,
        receiver: SocketAddr,
    ) -> Result<(), Error> {
        let key = self.changed(id)?;
        let record = &mut self.table.records[key.index()];
        if !record.is_datagrams() {
            return Err(Error::UnknownId);
        } else if !record.takes_writes() {
            return Err(record.refusal());
        }
        match self.platform.send_to(key, bytes, local, receiver) {
            Err(Error::WouldBlock) => {
                self.note_write(key, None);
                Err(Error::Full)
            }
            result => result.inspect(|()| record.note_traffic(Idle::Write)),
        }
    }

    /// Sends a connection's output ahead of the flush, which still has to run its callbacks.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn send_early(&mut self, key: Key, memory: &mut Memory<'_>) -> Option<Outflow> {
        let record = &mut self.table.records[key.index()];
        if record.phase.is_open()
            && record.takes_writes()
            && let Some(has_sent) = self.platform.send(key, Occasion::Early, memory)
        {
            if has_sent {
                record.note_traffic(Idle::Write);
            }
            return Some(Outflow::Sent);
        }
        let sends = matches!(record.phase, Phase::Open { .. } | Phase::Closing { .. });
        sends.then(|| {
            let wants = record.wants(Occasion::Early, self.table.blocked.first(key.0).is_some());
            let status = self.platform.settle(key, wants, memory);
            record.note(&status);
            status.output
        })
    }

    /// Sends all that it can now, and returns whether that was all. If not, the handler is told
    /// that the stream is writable once the rest has left, or the stream has failed.
    #[cfg(feature = "futures")]
    pub fn flush(&mut self, id: Id, memory: &mut Memory<'_>) -> Result<bool, Error> {
        let key = self.changed(id)?;
        let output = self.send_early(key, memory);
        let record = &mut self.table.records[key.index()];
        if let Some(cause) = record.phase.cause() {
            return Err(cause);
        }
        let has_left = match output {
            // With no kernel behind it, bytes have not left while the device still has them.
            Some(Outflow::Sent | Outflow::Ended) => {
                self.platform.outlives_loop() || self.platform.undelivered(key).is_none()
            }
            Some(Outflow::WaitsForPeer | Outflow::HeldUp) => false,
            None => {
                record.is_closed()
                    || (record.takes_writes() && self.platform.queued_bytes(key) == 0)
            }
        };
        record.set(Fact::WatchesFlush, !has_left);
        Ok(has_left)
    }

    /// Whether `len` bytes can be written to it. If not they are dropped, since the stream has failed.
    ///
    /// A handler that pulls may never read again, so it hears of that from its next write. Any other
    /// hears of it in `on_close`, behind the last input.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn admits_write(&mut self, id: Id, len: usize) -> Result<bool, Error> {
        let record = self.find(id)?;
        let is_plain = record.phase.is_open() & record.is_stream() & !record.has(Fact::OutputEnded);
        self.table.schedule.mark_changed(Key::of(id));
        Ok(is_plain || self.table.takes_write(Key::of(id), len)?)
    }

    /// `queued` is what the transport holds now, or `None` if the write was short or refused.
    #[inline(always)]
    fn note_write(&mut self, key: Key, queued: Option<usize>) {
        if queued.is_none() {
            self.table.turn.refused_by = Some(key);
        }
        if queued.is_none_or(|queued| queued > self.table.limits.high_water) {
            self.table.record(key).writability.lose();
        }
    }
}

impl super::table::Table {
    #[cold]
    fn takes_write(&mut self, key: Key, len: usize) -> Result<bool, Error> {
        let record = &mut self.records[key.index()];
        match record.phase {
            _ if !record.is_stream() => Err(Error::UnknownId),
            _ if !record.takes_writes() => Err(record.refusal()),
            Phase::Failing { cause, .. } if record.is_pulled() => Err(cause),
            Phase::Failing { .. } => {
                self.counts.dropped_bytes = self.counts.dropped_bytes.wrapping_add(len);
                record.set(Fact::LostOutput, true);
                Ok(false)
            }
            _ => Ok(true),
        }
    }
}
