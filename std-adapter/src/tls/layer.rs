//! A loop's TLS sessions, as the layer that its streams call.

use super::config::{SessionSettings, Side, Tls};
use super::session::{Below, SCRATCH_BYTES, SESSION_BYTES, Session};
use ioratio_core::port::{Key, Transport};
use ioratio_core::seam::{Footprint, ServerName, TlsLayer, TlsStatus};
use ioratio_core::{Context, Error, Handler, TlsProfile};
use std::any::Any;
use std::panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe, catch_unwind};

pub(super) struct Sessions {
    configurations: Vec<Tls>,
    by_key: Box<[Option<Box<Session>>]>,
    /// How many more sessions there may be.
    room: usize,
    scratch: Box<[u8]>,
}

// The only code of the user's that runs in here is a verifier or a resolver. If one panics, its
// session is dropped.
impl UnwindSafe for Sessions {}
impl RefUnwindSafe for Sessions {}

impl Sessions {
    /// The sessions of a loop. If it has had no TLS so far, there is room for `most` of them.
    pub fn of_or_new<'a, H: Handler>(
        cx: &'a mut Context<H>,
        most: usize,
    ) -> Result<&'a mut Self, Error> {
        Self::downcast(cx.tls_layer(|keys| {
            let mut by_key = Vec::new();
            by_key.try_reserve_exact(keys).map_err(|_| Error::Exhausted)?;
            by_key.resize_with(keys, || None);
            let (by_key, scratch) = (by_key.into(), vec![0; SCRATCH_BYTES].into());
            Ok(Box::new(Self { configurations: Vec::new(), by_key, room: most, scratch }))
        })?)
    }

    pub fn of<'a, H: Handler>(cx: &'a mut Context<H>) -> Result<&'a mut Self, Error> {
        Self::downcast(cx.tls_layer(|_| Err(Error::Unsupported))?)
    }

    /// The most that the layer of a loop of this size takes, with so many sessions.
    pub fn most_bytes(footprint: &Footprint, sessions: usize) -> usize {
        // The loop's own queue of handshakes has a link of four bytes for each key.
        let tables = footprint.keys * (size_of::<Option<Box<Session>>>() + size_of::<u32>());
        let session = SESSION_BYTES + footprint.largest_limit;
        sessions.saturating_mul(session).saturating_add(tables + SCRATCH_BYTES + size_of::<Self>())
    }

    pub fn add(&mut self, tls: &Tls) {
        if self.settings(tls.into()).is_err() {
            self.configurations.push(tls.clone());
        }
    }

    pub fn get(&self, key: Key) -> Option<&Session> {
        self.by_key.get(key.index())?.as_deref()
    }

    fn downcast(layer: &mut dyn TlsLayer) -> Result<&mut Self, Error> {
        (layer as &mut dyn Any).downcast_mut().ok_or(Error::Unsupported)
    }

    fn settings(&self, profile: TlsProfile) -> Result<SessionSettings, Error> {
        let found = self.configurations.iter().find_map(|tls| tls.session_settings(profile));
        found.ok_or(Error::Unsupported)
    }

    fn session(&mut self, key: Key) -> &mut Session {
        self.by_key[key.index()].as_mut().expect("a stream calls the layer only with a session")
    }

    #[inline]
    fn with<R>(
        &mut self,
        transport: &mut dyn Transport,
        key: Key,
        access: impl FnOnce(&mut Session, &mut Below<'_>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let session = self.by_key[key.index()].as_mut().ok_or(Error::Closed)?;
        access(session, &mut Below { transport, key, scratch: &mut self.scratch })
    }
}

impl TlsLayer for Sessions {
    fn check_server(&self, profile: TlsProfile) -> Result<(), Error> {
        match self.settings(profile)?.side {
            Side::Server(_) => Ok(()),
            Side::Client(_) => Err(Error::InvalidArgument),
        }
    }

    fn begin(
        &mut self,
        key: Key,
        profile: TlsProfile,
        name: Option<ServerName<'_>>,
    ) -> Result<(), Error> {
        let settings = self.settings(profile)?;
        let room = self.room.checked_sub(1).ok_or(Error::Exhausted)?;
        let old = self.by_key[key.index()].replace(Box::new(Session::new(settings, name)?));
        debug_assert!(old.is_none(), "a session begins only under an unused key");
        self.room = room;
        Ok(())
    }

    fn send_first(&mut self, key: Key, plain: &[u8]) {
        self.session(key).send_first(plain);
    }

    fn receive_first(&mut self, key: Key, records: &[u8]) -> Result<(), Error> {
        self.session(key).receive_first(records)
    }

    fn handshake(&mut self, below: &mut dyn Transport, key: Key) -> Result<(), Error> {
        // This runs in no callback, so a panic of the user's verifier would end the whole loop.
        catch_unwind(AssertUnwindSafe(|| self.with(below, key, Session::handshake)))
            .unwrap_or(Err(Error::Panicked))
    }

    fn read(
        &mut self,
        below: &mut dyn Transport,
        key: Key,
        into: &mut [u8],
    ) -> Result<usize, Error> {
        self.with(below, key, |session, below| session.read(below, into))
    }

    fn peek(
        &mut self,
        below: &mut dyn Transport,
        key: Key,
        into: &mut [u8],
    ) -> Result<usize, Error> {
        self.with(below, key, |session, below| session.peek(below, into))
    }

    fn set_low_water(&mut self, key: Key, bytes: usize) {
        self.session(key).set_low_water(bytes);
    }

    fn has_peer_ended(&mut self, below: &mut dyn Transport, key: Key) -> Result<bool, Error> {
        self.with(below, key, Session::has_peer_ended)
    }

    fn write(&mut self, below: &mut dyn Transport, key: Key, bytes: &[u8]) -> Result<usize, Error> {
        self.with(below, key, |session, below| session.write(below, bytes))
    }

    fn flush(&mut self, below: &mut dyn Transport, key: Key) -> Result<usize, Error> {
        self.with(below, key, Session::flush)
    }

    fn end_output(&mut self, below: &mut dyn Transport, key: Key) -> Result<(), Error> {
        self.with(below, key, Session::end_output)
    }

    fn status(&self, key: Key) -> TlsStatus {
        self.get(key).map(Session::status).unwrap_or_default()
    }

    fn forget(&mut self, key: Key) {
        if self.by_key[key.index()].take().is_some() {
            self.room += 1;
        }
    }
}
