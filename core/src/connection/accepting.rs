//! Listening, and taking a slot for each client.

use super::Core;
use super::event::{Accepted, Event};
use super::listener::{Listener, ListenerIndex};
use super::memory::Memory;
use super::options::Options;
use super::phase::Phase;
use super::record::{Fact, Pause, Record};
use super::step::Visit;
use super::table::Table;
use super::transport::{End, Medium, Open, Transport};
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use crate::reactor::keys::Interest;

impl<P: Transport + ?Sized> Core<P> {
    pub fn listen(
        &mut self,
        open: Open<'_>,
        options: &Options,
        memory: &mut Memory<'_>,
    ) -> Result<Id, Error> {
        self.check_room(0)?;
        let place = self.table.listeners.iter().position(Option::is_none).ok_or(Error::Full)?;
        let (id, profile) = self.claim(options)?;
        let (key, listener) = (Key::of(id), Listener::new(Key::of(id), options));
        let opened =
            self.check_room(listener.kept()).and_then(|()| self.platform.open(key, open, options));
        if opened != Ok(Medium::Listener) {
            if opened.is_ok() {
                self.platform.end(key, End::Close, memory);
            }
            self.give_back(key, profile);
            return Err(opened.err().unwrap_or(Error::InvalidArgument));
        }
        self.table.listeners[place] = Some(listener);
        self.keys.change_kept(0, listener.kept());
        let mut record = Record::new(Medium::Listener, Phase::Listening, profile);
        record.listener = Some(ListenerIndex::new(place));
        self.occupy(key, &record);
        Ok(id)
    }

    /// Accepts a client, if one waits and there is room. [`Error::ConnectionReset`] is one that was
    /// gone already. Any other error but [`Error::WouldBlock`] is to be reported.
    fn accept(&mut self, listener: Id) -> Result<Accepted, Error> {
        let (key, has_room) = (Key::of(listener), self.room() > 0);
        self.table.schedule.mark_changed(key);
        let Record { listener: index, pause, profile, .. } = *self.table.record(key);
        let entry = index.and_then(|index| self.table.listeners.get_mut(index.place())?.as_mut());
        let entry = entry
            .filter(|it| it.accepts(has_room) && pause == Pause::Off)
            .ok_or(Error::WouldBlock)?;
        // A key that is kept for this listener can be issued only once it is no longer kept.
        self.keys.change_kept(entry.kept(), 0);
        let id = self.keys.issue().expect("a listener accepts only with room");
        let arrival = self.platform.accept(key, Key::of(id));
        match arrival {
            Ok(_) => entry.note_accepted(),
            Err(_) => self.keys.retire(id.index),
        }
        self.keys.change_kept(0, entry.kept());
        let arrival = arrival.map_err(|error| match error {
            Error::WouldBlock | Error::ConnectionReset => error,
            _ if entry.back_off() => error,
            _ => Error::WouldBlock,
        })?;
        let accepted = Accepted { id, listener, listener_name: entry.name, peer: arrival.peer };
        let phase = if arrival.has_handshake { Phase::CONNECTING } else { Phase::OPEN };
        let mut record = Record::new(Medium::Socket, phase, self.table.profiles.share(profile));
        record.listener = index;
        record.set(Fact::Server, true);
        self.occupy(Key::of(id), &record);
        Ok(accepted)
    }

    pub fn close_listeners(&mut self, memory: &mut Memory<'_>) {
        for place in 0..self.table.listeners.len() {
            if let Some(&Some(listener)) = self.table.listeners.get(place) {
                self.close_listener(listener.key, None, memory);
            }
        }
    }

    /// Closes at once, so that its address can be bound again. Its connections stay.
    #[inline(never)]
    pub(super) fn close_listener(
        &mut self,
        key: Key,
        cause: Option<Error>,
        memory: &mut Memory<'_>,
    ) {
        let Some(index) = self.table.record(key).listener else { return };
        for record in self.table.records.iter_mut().take(self.keys.ids.reach() as usize) {
            record.listener.take_if(|own| *own == index);
        }
        let listener = self.table.listeners.get_mut(index.place()).and_then(Option::take);
        self.keys.change_kept(listener.map_or(0, |listener| listener.kept()), 0);
        self.detach(key, End::Close, memory);
        if self.table.record(key).has(Fact::Held) {
            // Its future hears of it from the flush.
            self.table.schedule.mark_changed(key);
            self.table.record(key).phase.abort(cause.unwrap_or(Error::Closed));
        } else {
            self.free(key);
        }
    }
}

impl<P: Transport> Core<P> {
    #[inline(never)]
    pub(super) fn step_listener(&mut self, key: Key, visit: &mut Visit) -> Option<Event> {
        let id = self.keys.ids.at(key.0)?;
        while visit.ask.is_some() && visit.reads_left > 0 {
            visit.reads_left -= 1;
            match self.accept(id) {
                Ok(accepted) => return Some(Event::Accept(accepted)),
                Err(Error::ConnectionReset) => {}
                Err(Error::WouldBlock) => visit.ask = None,
                Err(error) => return visit.ask.take().map(|_| Event::Fault(error)),
            }
        }
        if !visit.is_whole {
            return None;
        }
        let (now, has_room) = (self.now(), self.room() > 0);
        let Record { listener, pause, .. } = *self.table.record(key);
        let listener = self.table.listeners.get_mut(listener?.place())?.as_mut()?;
        let deadline = listener.retry_at(now);
        let accepts = listener.accepts(has_room) && pause == Pause::Off;
        self.table.schedule.wake_by(key, deadline);
        self.set_interest(key, Interest::new(accepts, false)).err().map(Event::Unwatchable)
    }
}

impl Table {
    /// Has the listeners look again, now that a slot or a descriptor is free.
    #[inline(never)]
    pub fn resume_listeners(&mut self) {
        for listener in self.listeners.iter_mut().flatten() {
            listener.retry();
            self.schedule.mark_changed(listener.key);
        }
    }
}
