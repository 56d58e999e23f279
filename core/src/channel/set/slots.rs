//! Taking and freeing slots: listening, accepting, opening, and the end of each.

use super::ChannelSet;
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use crate::base::log::log;
use crate::base::time::Instant;
use crate::base::used;
use crate::channel::datagram::DatagramSocket;
use crate::channel::endpoint::Endpoint;
use crate::channel::event::Accepted;
use crate::channel::listener::{Listener, ListenerIndex};
use crate::channel::options::Options;
use crate::channel::profiles::ProfileId;
use crate::channel::stream::{Stream, TlsStage};
use crate::channel::table::{Origin, Slot};
use crate::channel::tls::ServerName;
use crate::channel::transport::{Medium, Open};

/// What came of asking a listener for a connection.
pub(crate) enum Arrival {
    Accepted(Accepted),
    /// One was reset before it could be accepted. Others may wait behind it.
    Lost,
    /// The system refuses connections for now, and the handler has not heard of it.
    Failed(Error),
    None,
}

impl ChannelSet<'_> {
    /// Whether the table has a slot for one more connection.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.room() > 0
    }

    #[cfg(feature = "std")]
    pub fn check_room_for(&mut self, connections: usize, options: &Options) -> Result<(), Error> {
        if self.room() < connections {
            return Err(Error::Full);
        }
        // Their timeouts may need a profile of their own.
        let (id, profile) = self.claim(options)?;
        self.free(Key::of(id), profile, false);
        Ok(())
    }

    /// How many connections fit, beside those that listeners keep slots for.
    #[inline]
    fn room(&self) -> usize {
        let taken = self.table.connections + self.keys.kept();
        (self.table.capacity() - taken).min(self.keys.available())
    }

    #[inline]
    pub fn listen(&mut self, open: Open<'_>, options: &Options) -> Result<Id, Error> {
        let place = self.table.listeners.iter().position(Option::is_none).ok_or(Error::Full)?;
        self.check_tls_server(options.tls_profile())?;
        let (id, profile) = self.claim(options)?;
        let key = Key::of(id);
        let listener = Listener::new(key, profile, options);
        let opened = match listener.kept() <= self.room() {
            true => self.transport.open(key, open, &options.socket),
            false => Err(Error::Full),
        };
        if opened != Ok(Medium::Listener) {
            self.free(key, profile, opened.is_ok());
            return Err(opened.err().unwrap_or(Error::InvalidArgument));
        }
        self.table.listeners[place] = Some(listener);
        self.keys.change_kept(0, listener.kept());
        self.occupy(key, Slot::Listener(ListenerIndex::new(place)));
        Ok(id)
    }

    /// Opens a stream or a datagram socket, given [room](Self::has_room). A stream that fails to
    /// open still gets an id, so that every failure reaches the handler by the close callback.
    pub fn open(&mut self, open: Open<'_>, options: &Options) -> Result<Id, Error> {
        #[cfg(feature = "names")]
        let open = super::dialing::without_needless_lookup(open);
        let looks_up = cfg!(feature = "names") && matches!(open, Open::Resolve(_));
        let connects = looks_up || matches!(open, Open::Connect(_));
        let binds = matches!(open, Open::Bind(_));
        let tls = options.tls_profile();
        if tls.is_some() && !connects {
            return Err(Error::Unsupported);
        }
        let address = match open {
            Open::Connect(Endpoint::Tcp(address)) => Some(ServerName::Address(address.ip())),
            Open::Connect(Endpoint::Host(name, _)) => Some(ServerName::Given(name.as_bytes())),
            _ => None,
        };
        let (id, profile) = self.claim(options)?;
        let key = Key::of(id);
        #[cfg(feature = "names")]
        let opened = self.open_or_look_up(key, open, &options.socket, profile);
        #[cfg(not(feature = "names"))]
        let opened = self.transport.open(key, open, &options.socket);
        let slot = match opened {
            Ok(Medium::Datagrams) if used::DATAGRAMS.is_set() => {
                Slot::Datagrams(DatagramSocket::new(profile, options.timeouts.is_some()))
            }
            Err(error) if binds => {
                self.free(key, profile, false);
                return Err(error);
            }
            opened => {
                Slot::Stream(Stream::new(opened, connects, Origin { profile, listener: None }))
            }
        };
        self.occupy(key, slot);
        if let Some(tls) = tls {
            self.secure_new_stream(key, TlsStage::Dialing, tls, options.tls_name().or(address));
        }
        Ok(id)
    }

    #[inline]
    pub fn accept(&mut self, listener: Id) -> Arrival {
        // The last callback may have closed or paused it.
        let Ok(&Slot::Listener(index)) = self.find(listener) else { return Arrival::None };
        self.table.schedule.mark_changed(Key::of(listener));
        let has_room = self.has_room();
        let entry = self.table.listeners[index.place()].as_mut();
        let Some(entry) = entry.filter(|entry| entry.accepts(has_room)) else {
            return Arrival::None;
        };
        // A key that is kept for this listener can be issued only once it is no longer kept.
        let kept = entry.kept();
        self.keys.change_kept(kept, 0);
        let id = self.keys.issue().expect("a listener accepts only with room");
        let accepted = self.transport.accept(Key::of(listener), Key::of(id));
        match accepted {
            Ok(_) => entry.note_accepted(),
            Err(_) => self.keys.retire(id.index),
        }
        self.keys.change_kept(0, entry.kept());
        match accepted {
            Ok(peer) => {
                let (listener_name, tls) = (entry.name(), entry.tls());
                let profile = self.table.profiles.share(entry.profile);
                let origin = Origin { profile, listener: Some(index) };
                self.occupy(
                    Key::of(id),
                    Slot::Stream(Stream::new(Ok(Medium::Socket), false, origin)),
                );
                if let Some(tls) = tls {
                    self.secure_new_stream(Key::of(id), TlsStage::Handshaking, tls, None);
                }
                Arrival::Accepted(Accepted { id, listener, listener_name, peer })
            }
            Err(Error::WouldBlock) => Arrival::None,
            Err(Error::ConnectionReset) => Arrival::Lost,
            Err(error) if entry.back_off() => Arrival::Failed(error),
            Err(_) => Arrival::None,
        }
    }

    pub fn close_listeners(&mut self) {
        (0..self.table.listeners.len()).for_each(|it| self.close_listener(ListenerIndex::new(it)));
    }

    /// Closes at once, so that its address can be bound again. Its connections stay.
    pub(super) fn close_listener(&mut self, index: ListenerIndex) {
        let Some(listener) = self.table.listeners[index.place()].take() else { return };
        for slot in self.table.slots.iter_mut().take(self.keys.ids.reach() as usize) {
            if let Slot::Stream(stream) = slot {
                stream.origin.listener.take_if(|own| *own == index);
            }
        }
        self.keys.change_kept(listener.kept(), 0);
        self.free(listener.key(), listener.profile, true);
        self.resume_listeners();
    }

    /// Has the listeners look again, now that a slot and a descriptor are free.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn resume_listeners(&mut self) {
        for listener in self.table.listeners.iter_mut().flatten() {
            listener.retry();
            self.table.schedule.mark_changed(listener.key());
        }
    }

    /// Frees the slot of a connection that is over, and returns the cause of its close.
    pub fn remove(&mut self, id: Id) -> Option<Error> {
        let key = Key::of(id);
        let has_lost = matches!(self.table.slot(key), Slot::Stream(_))
            && self.stream(key).release_everything();
        while let Some(reader) = self.unblock_first(key) {
            self.table.schedule.mark_changed(reader);
        }
        let (phase, origin, is_attached) = match &*self.table.slot(key) {
            Slot::Stream(stream) => (stream.phase(), stream.origin, stream.is_attached()),
            Slot::Datagrams(socket) => {
                (&socket.phase, Origin { profile: socket.profile, listener: None }, true)
            }
            Slot::Vacant | Slot::Listener(_) => return None,
        };
        let (cause, is_aborted) = (phase.cause(), phase.is_aborted() || phase.is_broken());
        let is_cut = has_lost || phase.is_broken();
        #[cfg(feature = "names")]
        if is_aborted || phase.is_connecting() {
            self.forget_dial(key);
        }
        if is_aborted && is_attached {
            self.transport.abandon(key);
        }
        self.free(key, origin.profile, is_attached);
        if let Some(listener) = origin.listener.and_then(|index| self.table.listener(index)) {
            let kept = listener.kept();
            listener.note_closed();
            self.keys.change_kept(kept, listener.kept());
        }
        self.table.connections -= 1;
        self.table.cuts = self.table.cuts.wrapping_add(is_cut.into());
        self.table.has_last_lost_output = has_lost;
        self.table.closes.count(cause);
        log_close(id, cause);
        self.resume_listeners();
        cause
    }

    #[inline]
    fn claim(&mut self, options: &Options) -> Result<(Id, ProfileId), Error> {
        let id = self.keys.issue().ok_or(Error::Full)?;
        let profile = self.table.profiles.acquire(options.timeouts.as_ref());
        Ok((id, profile.inspect_err(|_| self.keys.retire(id.index))?))
    }

    fn occupy(&mut self, key: Key, slot: Slot) {
        debug_assert!(matches!(self.table.slot(key), Slot::Vacant));
        self.table.connections += usize::from(slot.is_connection());
        *self.table.slot(key) = slot;
        self.table.schedule.mark_changed(key);
    }

    fn free(&mut self, key: Key, profile: ProfileId, is_attached: bool) {
        *self.table.slot(key) = Slot::Vacant;
        self.table.profiles.release(profile);
        self.table.schedule.wake_by(key, Instant::NEVER);
        if is_attached {
            self.registry().release(key.0);
        } else {
            self.keys.retire(key.0);
        }
    }
}

#[inline]
fn log_close(id: Id, cause: Option<Error>) {
    match cause {
        Some(cause @ Error::Tls(_)) => log!(info, "closed connection {}: {}", id, cause),
        Some(cause) => log!(debug, "closed connection {}: {}", id, cause),
        None => log!(trace, "closed connection {}", id),
    }
}
