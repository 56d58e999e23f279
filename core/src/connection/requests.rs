//! What else a handler asks of a connection. Each call checks the id and changes the record, and
//! the next step does what follows from that.

use super::Core;
use super::event::Request;
use super::memory::Memory;
use super::phase::{Manner, Phase};
use super::record::{Delivery, Fact, InputState, Pause, Record};
use super::timeouts::Timeouts;
use super::transport::{End, Side, Transport};
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use core::net::SocketAddr;

impl<P: Transport + ?Sized> Core<P> {
    /// The record behind an id, unless that is stale or a raw source's.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn find(&self, id: Id) -> Result<&Record, Error> {
        let record = self.table.records.get(id.index as usize);
        let is_live =
            |record: &&Record| !matches!(record.phase, Phase::Vacant) && self.keys.ids.is_live(id);
        record.filter(is_live).ok_or(Error::UnknownId)
    }

    /// Checks an id, and has the flush visit its connection.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn changed(&mut self, id: Id) -> Result<Key, Error> {
        self.find(id)?;
        self.table.schedule.mark_changed(Key::of(id));
        Ok(Key::of(id))
    }

    /// The first connection from slot `from` on, closing or not.
    pub fn next_connection(&self, from: u32) -> Option<Id> {
        (from..self.keys.ids.reach())
            .filter_map(|index| self.keys.ids.at(index))
            .find(|&id| self.find(id).is_ok_and(Record::is_connection))
    }

    pub fn request(&mut self, id: Id, request: Request) -> Result<(), Error> {
        let record = self.find(id)?;
        if record.is_closed() {
            return Err(record.refusal());
        }
        let key = self.changed(id)?;
        let is_offered = self.table.turn.offered == Some(key);
        let record = self.table.record(key);
        let applies = match request {
            Request::Pull => record.is_stream(),
            Request::Pause | Request::Resume => true,
            _ => record.is_connection(),
        };
        match request {
            _ if !applies => return Err(Error::UnknownId),
            Request::PauseWatching if record.is_stream() => record.pause = Pause::Watching,
            Request::Pause | Request::PauseWatching => record.pause = Pause::On,
            Request::Resume => {
                // A handler that resumes in every `on_read` must not be called in a circle.
                let was_paused = core::mem::take(&mut record.pause) != Pause::Off;
                if record.delivery == Delivery::Pushed
                    && record.is_stream()
                    && (was_paused || !is_offered)
                {
                    record.delivery = Delivery::Owed;
                }
            }
            Request::Pull if record.is_pulled() => {}
            Request::Pull => record.delivery = Delivery::Pulled,
            Request::EndInput if record.input == InputState::Ended => {}
            Request::EndInput => self.table.set_input(key, InputState::Stopped),
            Request::EndOutput => record.set(Fact::OutputEnded, true),
            Request::WatchDrain => record.set(Fact::WatchesDrain, true),
            Request::CloseWhenQuiet => record.set(Fact::ClosesWhenQuiet, true),
            #[cfg(feature = "futures")]
            Request::StayWhenQuiet => record.set(Fact::ClosesWhenQuiet, false),
        }
        Ok(())
    }

    pub fn close(
        &mut self,
        id: Id,
        cause: Option<Error>,
        memory: &mut Memory<'_>,
    ) -> Result<(), Error> {
        let key = self.changed(id)?;
        match &mut self.table.record(key).phase {
            Phase::Listening => self.close_listener(key, cause, memory),
            phase => phase.close(cause, Manner::Orderly),
        }
        Ok(())
    }

    /// Closes a connection whose handler has failed. Unless the output had been ended, and so is
    /// whole, the peer gets a reset behind it.
    pub fn break_off(
        &mut self,
        id: Id,
        cause: Error,
        memory: &mut Memory<'_>,
    ) -> Result<(), Error> {
        let key = self.changed(id)?;
        let record = self.table.record(key);
        if record.is_stream() && record.takes_writes() {
            record.phase.close(Some(cause), Manner::Broken);
        }
        self.close(id, Some(cause), memory)
    }

    pub fn abort(&mut self, id: Id, cause: Error, memory: &mut Memory<'_>) -> Result<(), Error> {
        self.close(id, Some(cause), memory)?;
        let key = Key::of(id);
        self.table.record(key).phase.abort(cause);
        // A device sends what is in its ring whenever it is polled, which may be before the flush.
        if !self.platform.outlives_loop() && self.table.turn.offered != Some(key) {
            self.detach(key, End::Abort, memory);
        }
        Ok(())
    }

    pub fn timeouts(&self, id: Id) -> Result<Timeouts, Error> {
        Ok(*self.table.profiles.timeouts(self.find(id)?.profile))
    }

    pub fn set_timeouts(&mut self, id: Id, timeouts: &Timeouts) -> Result<(), Error> {
        let key = self.changed(id)?;
        let record = &mut self.table.records[key.index()];
        self.table.profiles.change(&mut record.profile, timeouts)?;
        record.set(Fact::OwnTimeouts, true);
        record.set(Fact::AwaitsInput, false);
        Ok(())
    }

    pub fn address(&mut self, id: Id, side: Side) -> Result<SocketAddr, Error> {
        match self.find(id)? {
            record if record.has(Fact::Attached) => self.platform.address(Key::of(id), side),
            record => Err(record.refusal()),
        }
    }

    /// The key of a stream that the transport holds.
    pub fn attached_stream(&self, id: Id) -> Option<Key> {
        self.find(id)
            .ok()
            .filter(|it| it.is_stream() && it.has(Fact::Attached))
            .map(|_| Key::of(id))
    }

    #[cfg(feature = "tls")]
    pub fn start_tls(
        &mut self,
        id: Id,
        options: &crate::Options,
        memory: &mut Memory<'_>,
    ) -> Result<(), Error> {
        let key = self.changed(id)?;
        let record = self.table.record(key);
        if !record.is_stream() {
            return Err(Error::UnknownId);
        } else if !options.has_tls() {
            return Err(Error::InvalidArgument);
        } else if !record.takes_writes() || record.has_stopped_reading() {
            return Err(record.refusal());
        } else if let Some(cause) = record.phase.cause() {
            return Err(cause);
        }
        self.platform.start_tls(key, options, memory)?;
        self.table.set_input(key, InputState::Open);
        let record = self.table.record(key);
        record.phase = Phase::CONNECTING;
        record.delivery = if record.is_pulled() { Delivery::Pulled } else { Delivery::Pushed };
        record.set(Fact::Outgoing, false);
        Ok(())
    }
}

/// # For futures
#[cfg(feature = "futures")]
impl<P: Transport + ?Sized> Core<P> {
    /// Gives a connection or a listener to a future, which pulls its input. Its record stays after
    /// its close, to keep the cause, and the handler hears of that close as a hang-up.
    pub fn hold(&mut self, id: Id) {
        let record = self.table.record(Key::of(id));
        record.delivery = Delivery::Pulled;
        record.set(Fact::Held, true);
    }

    /// The future has let go, so `on_close` follows its close as usual.
    pub fn let_go(&mut self, id: Id) {
        if let Ok(key) = self.changed(id) {
            self.table.record(key).set(Fact::Held, false);
        }
    }

    /// Whether its connect or its handshake is over. The error is the cause of its close.
    pub fn is_established(&self, id: Id) -> Result<bool, Error> {
        let record = self.find(id)?;
        if record.is_closed() { Err(record.refusal()) } else { Ok(!record.phase.is_connecting()) }
    }

    /// Whether `on_drained` is still to come.
    pub fn is_draining(&self, id: Id) -> Result<bool, Error> {
        let record = self.find(id)?;
        record
            .phase
            .cause()
            .map_or(Ok(record.has(Fact::WatchesDrain) && record.has(Fact::Attached)), Err)
    }
}
