//! A loop's TLS sessions, as the layer that its streams call.

use super::config::{SessionSettings, Side, Tls};
use super::session::{Below, SCRATCH_BYTES, SESSION_BYTES, Session};
use super::turns::Turns;
use ioratio_core::port::{Footprint, Key, Layer, LayerSlot, PeerName, SessionStatus, Sockets};
use ioratio_core::{Context, Error, Handler, Instant, Options, TlsProfile};
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(super) struct Sessions {
    configurations: Vec<Tls>,
    listeners: Vec<(Key, TlsProfile)>,
    by_key: Box<[Option<Box<Session>>]>,
    /// How many more sessions there may be.
    room: usize,
    turns: Turns,
    scratch: Box<[u8]>,
}

impl Sessions {
    /// The sessions of a loop. If it has had no TLS so far, there is room for `most` of them.
    pub fn of_or_new<'a, H: Handler>(
        cx: &'a mut Context<H>,
        most: usize,
    ) -> Result<&'a mut Self, Error> {
        let slot = cx.platform::<LayerSlot>().ok_or(Error::Unsupported)?;
        if slot.layer.is_none() {
            let mut by_key = Vec::new();
            let turns = by_key
                .try_reserve_exact(slot.keys)
                .and(Turns::new(slot.keys))
                .map_err(|_| Error::Exhausted)?;
            by_key.resize_with(slot.keys, || None);
            let (by_key, scratch) = (by_key.into(), vec![0; SCRATCH_BYTES].into());
            let (configurations, listeners) = (Vec::new(), Vec::new());
            slot.layer = Some(Box::new(Self {
                configurations,
                listeners,
                by_key,
                room: most,
                turns,
                scratch,
            }));
        }
        Self::of(cx)
    }

    pub fn of<'a, H: Handler>(cx: &'a mut Context<H>) -> Result<&'a mut Self, Error> {
        let layer = cx.platform::<LayerSlot>().and_then(|slot| slot.layer.as_deref_mut());
        layer.and_then(|layer| (layer as &mut dyn Any).downcast_mut()).ok_or(Error::Unsupported)
    }

    /// The most that the layer of a loop of this size takes, with so many sessions.
    pub fn most_bytes(footprint: &Footprint, sessions: usize) -> usize {
        let tables = footprint.keys * (size_of::<Option<Box<Session>>>() + size_of::<Key>());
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

    fn start(&mut self, key: Key, profile: TlsProfile, peer: PeerName<'_>) -> Result<(), Error> {
        let settings = self.settings(profile)?;
        let room = self.room.checked_sub(1).ok_or(Error::Exhausted)?;
        let old = self.by_key[key.index()].replace(Box::new(Session::new(settings, peer)?));
        debug_assert!(old.is_none(), "a session begins only under an unused key");
        self.room = room;
        Ok(())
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
        sockets: &mut dyn Sockets,
        key: Key,
        access: impl FnOnce(&mut Session, &mut Below<'_>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let session = self.by_key[key.index()].as_mut().ok_or(Error::Closed)?;
        access(session, &mut Below { sockets, key, scratch: &mut self.scratch })
    }
}

impl Layer for Sessions {
    fn listen(&mut self, listener: Key, options: &Options) -> Result<(), Error> {
        let profile = options.tls_profile().ok_or(Error::InvalidArgument)?;
        match self.settings(profile)?.side {
            Side::Server(_) => self.listeners.push((listener, profile)),
            Side::Client(_) => return Err(Error::InvalidArgument),
        }
        Ok(())
    }

    fn accept(&mut self, listener: Key, key: Key) -> Result<bool, Error> {
        let Some(&(_, profile)) = self.listeners.iter().find(|entry| entry.0 == listener) else {
            return Ok(false);
        };
        self.start(key, profile, PeerName::Unknown).map(|()| true)
    }

    fn begin(&mut self, key: Key, options: &Options, peer: PeerName<'_>) -> Result<(), Error> {
        let given = options
            .tls_server_name()
            .map(|name| PeerName::Host(str::from_utf8(name).unwrap_or_default()));
        self.start(key, options.tls_profile().ok_or(Error::InvalidArgument)?, given.unwrap_or(peer))
    }

    fn enqueue(&mut self, key: Key, now: Instant) {
        let session = self.session(key);
        if !std::mem::replace(&mut session.is_waiting, true) {
            let steps_taken = session.steps_taken;
            self.turns.join(key, steps_taken, now);
        }
    }

    fn has_waiting(&self) -> bool {
        self.turns.has_waiting()
    }

    fn next_waiting(&mut self, now: Instant) -> Option<Key> {
        let key = self.turns.next(now)?;
        let session = self.session(key);
        (session.is_waiting, session.steps_taken) = (false, session.steps_taken.saturating_add(1));
        Some(key)
    }

    fn send_first(&mut self, key: Key, plain: &[u8]) {
        self.session(key).send_first(plain);
    }

    fn receive_first(&mut self, key: Key, records: &[u8]) -> Result<(), Error> {
        self.session(key).receive_first(records)
    }

    fn handshake(&mut self, below: &mut dyn Sockets, key: Key) -> Result<(), Error> {
        // This runs in no callback, so a panic of the user's verifier would end the whole loop.
        catch_unwind(AssertUnwindSafe(|| self.with(below, key, Session::handshake)))
            .unwrap_or(Err(Error::Panicked))
    }

    fn read(&mut self, below: &mut dyn Sockets, key: Key, into: &mut [u8]) -> Result<usize, Error> {
        self.with(below, key, |session, below| session.read(below, into))
    }

    fn peek(&mut self, below: &mut dyn Sockets, key: Key, into: &mut [u8]) -> Result<usize, Error> {
        self.with(below, key, |session, below| session.peek(below, into))
    }

    fn set_low_water(&mut self, _: &mut dyn Sockets, key: Key, bytes: usize) {
        self.session(key).set_low_water(bytes);
    }

    fn has_peer_ended(&mut self, below: &mut dyn Sockets, key: Key) -> Result<bool, Error> {
        self.with(below, key, Session::has_peer_ended)
    }

    fn write(&mut self, below: &mut dyn Sockets, key: Key, bytes: &[u8]) -> Result<usize, Error> {
        self.with(below, key, |session, below| session.write(below, bytes))
    }

    fn flush(&mut self, below: &mut dyn Sockets, key: Key) -> Result<usize, Error> {
        self.with(below, key, Session::flush)
    }

    fn end_output(&mut self, below: &mut dyn Sockets, key: Key) -> Result<(), Error> {
        self.with(below, key, Session::end_output)
    }

    fn status(&self, key: Key) -> SessionStatus {
        self.get(key).map(Session::status).unwrap_or_default()
    }

    fn forget(&mut self, key: Key) {
        self.listeners.retain(|entry| entry.0 != key);
        if let Some(session) = self.by_key[key.index()].take() {
            self.room += 1;
            if session.is_waiting {
                self.turns.leave(key);
            }
        }
    }
}
