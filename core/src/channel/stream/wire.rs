//! The one place where a stream's bytes meet the transport, directly or through TLS.

use super::handshake::TlsStage;
use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::base::used;
use crate::channel::tls::{OptionalTls, Tls, TlsLayer, TlsStatus};
use crate::channel::transport::{Transport, WriteRoom};

/// What the transport holds under a stream's key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WireKind {
    /// It can be peeked, and its peer learns of the end of output.
    Socket,
    /// A socket that carries TLS. The plain bytes are peeked in its session.
    Tls(TlsStage),
    /// A pipe or a serial port, which can do neither.
    Device,
    /// Nothing, because opening it failed.
    Absent,
}

pub(super) struct Wire<'a> {
    transport: &'a mut dyn Transport,
    tls: &'a mut OptionalTls,
    kind: &'a mut WireKind,
    key: Key,
}

/// Calls the method of this name on the TLS layer if the stream has a session, and otherwise on
/// the transport.
macro_rules! through {
    ($wire:ident.$method:ident($($argument:expr),*)) => {
        match established($wire.tls, *$wire.kind) {
            Some(layer) => layer.$method($wire.transport, $wire.key, $($argument),*),
            None => $wire.transport.$method($wire.key, $($argument),*),
        }
    };
}

#[inline(always)]
fn established(tls: &mut OptionalTls, kind: WireKind) -> Option<&mut dyn TlsLayer> {
    tls.get_mut().filter(|_| kind == WireKind::Tls(TlsStage::Established)).map(Tls::layer)
}

/// # Any stream
impl<'a> Wire<'a> {
    #[inline]
    pub fn new(
        transport: &'a mut dyn Transport,
        tls: &'a mut OptionalTls,
        kind: &'a mut WireKind,
        key: Key,
    ) -> Self {
        Self { transport, tls, kind, key }
    }

    #[inline]
    pub fn key(&self) -> Key {
        self.key
    }

    #[inline]
    pub fn is_socket(&self) -> bool {
        !used::DEVICES.is_set() || matches!(self.kind, WireKind::Socket | WireKind::Tls(_))
    }

    #[inline]
    pub fn now(&self) -> Instant {
        self.transport.now()
    }

    #[inline]
    pub fn finish_connect(&mut self) -> Result<(), Error> {
        match self.tls_stage() {
            None | Some(TlsStage::Dialing) => self.transport.finish_connect(self.key),
            Some(_) => Ok(()),
        }
    }

    #[inline]
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        through!(self.read(buffer))
    }

    /// Reads bytes that are to be dropped, and so need not be decrypted.
    #[inline]
    pub fn read_unwanted(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        self.transport.read(self.key, buffer)
    }

    #[inline]
    pub fn peek(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        debug_assert!(self.is_socket());
        through!(self.peek(buffer))
    }

    /// Fills `buffer` with bytes that a peek has shown to be there.
    pub fn read_peeked(&mut self, mut buffer: &mut [u8]) -> Result<(), Error> {
        while !buffer.is_empty() {
            let count = self.read(buffer)?;
            buffer = buffer.get_mut(count..).filter(|_| count > 0).ok_or(Error::ConnectionReset)?;
        }
        Ok(())
    }

    #[inline]
    pub fn set_low_water(&mut self, bytes: usize) {
        match established(self.tls, *self.kind) {
            Some(layer) => layer.set_low_water(self.key, bytes),
            None => self.transport.set_low_water(self.key, bytes),
        }
    }

    #[inline]
    pub fn has_peer_ended(&mut self) -> Result<bool, Error> {
        through!(self.has_peer_ended())
    }

    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        debug_assert!(self.tls_stage().is_none_or(|stage| stage == TlsStage::Established));
        through!(self.write(bytes))
    }

    #[cfg(feature = "std")]
    pub fn may_send_files(&self) -> bool {
        *self.kind == WireKind::Socket
    }

    #[cfg(feature = "std")]
    pub fn send_file(&mut self, file: &std::fs::File, at: u64, len: usize) -> Result<usize, Error> {
        debug_assert!(self.may_send_files());
        self.transport.send_file(self.key, file, at, len)
    }

    #[inline]
    pub fn write_room(&mut self) -> Option<WriteRoom> {
        let room = self.transport.write_room(self.key)?;
        if self.tls_stage().is_none() {
            return Some(room);
        }
        // Records are larger than their content. If an eighth does not cover that, the session
        // keeps the rest of the last one.
        let now = if self.tls_status().has_unsent() { 0 } else { room.now - room.now / 8 };
        Some(WriteRoom::new(now, room.when_empty - room.when_empty / 8))
    }

    #[inline]
    pub fn end_output(&mut self) -> Result<(), Error> {
        if self.is_socket() { through!(self.end_output()) } else { Ok(()) }
    }

    #[inline]
    pub fn undelivered(&mut self) -> Option<Instant> {
        self.transport.undelivered(self.key)
    }

    pub fn undelivered_bytes(&mut self) -> usize {
        if *self.kind == WireKind::Absent { 0 } else { self.transport.undelivered_bytes(self.key) }
    }

    #[inline]
    pub fn outlives_loop(&self) -> bool {
        self.transport.outlives_loop()
    }

    #[inline]
    pub fn last_delivery(&mut self) -> Option<Instant> {
        self.transport.last_delivery(self.key)
    }
}

/// # TLS
impl Wire<'_> {
    #[inline]
    pub fn tls_stage(&self) -> Option<TlsStage> {
        match *self.kind {
            WireKind::Tls(stage) if cfg!(feature = "tls") => Some(stage),
            _ => None,
        }
    }

    /// What an established session holds. Any other stream holds nothing.
    #[inline]
    pub fn tls_status(&self) -> TlsStatus {
        let tls = self.tls.get().filter(|_| self.tls_stage() == Some(TlsStage::Established));
        tls.map_or_else(TlsStatus::default, |tls| tls.status(self.key))
    }

    /// Sends records that the transport had no room for. Returns how many bytes left.
    #[inline]
    pub fn flush(&mut self) -> Result<usize, Error> {
        established(self.tls, *self.kind).map_or(Ok(0), |it| it.flush(self.transport, self.key))
    }

    pub fn handshake(&mut self) -> Result<(), Error> {
        self.tls.layer()?.handshake(self.transport, self.key)
    }

    #[inline]
    pub fn tls(&mut self) -> Option<&mut Tls> {
        self.tls.get_mut()
    }

    #[inline]
    pub fn layer(&mut self) -> Result<&mut dyn TlsLayer, Error> {
        self.tls.layer()
    }

    pub fn kind(&self) -> WireKind {
        *self.kind
    }

    pub fn set_kind(&mut self, kind: WireKind) {
        *self.kind = kind;
    }
}
