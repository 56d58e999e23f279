//! What a handler asks of a channel. Each call checks the id, and leaves the rest to the slot.

use super::ChannelSet;
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use crate::base::used;
use crate::channel::event::Request;
use crate::channel::pool::Side::Output;
use crate::channel::stream::{Produce, Route};
use crate::channel::table::Slot;
use crate::channel::timeouts::Timeouts;
use crate::channel::transport::Transport;
use crate::codec::Encoder;

/// # Writing
impl ChannelSet<'_> {
    /// Takes all of the slices or none.
    pub fn write(&mut self, id: Id, slices: &[&[u8]]) -> Result<(), Error> {
        let count = slices.iter().fold(0, |sum, slice| slice.len().saturating_add(sum));
        self.write_whole(id, count, &mut |emit| slices.iter().for_each(|slice| emit(slice)))
    }

    /// Takes all of a frame or none: the encoder runs once to measure it, and once to write it.
    pub fn write_frame(
        &mut self,
        id: Id,
        encoder: &impl Encoder,
        parts: &[&[u8]],
    ) -> Result<(), Error> {
        let mut count = 0;
        encoder.encode(parts, &mut |bytes| count = bytes.len().saturating_add(count))?;
        let (mut room, mut result) = (Some(count), Ok(()));
        self.write_whole(id, count, &mut |emit| {
            result = encoder.encode(parts, &mut |bytes| {
                room = room.and_then(|room| room.checked_sub(bytes.len()));
                if room.is_some() {
                    emit(bytes);
                }
            });
        })?;
        if result.is_err() || room != Some(0) {
            // The encoder changed its mind, and part of a frame would corrupt the stream.
            self.abort(id, Error::Malformed)?;
            return Err(Error::Malformed);
        }
        Ok(())
    }

    #[inline]
    pub fn write_some(&mut self, id: Id, bytes: &[u8]) -> Result<usize, Error> {
        let key = self.writable_stream(id)?;
        Ok(self.stream(key).write_some(bytes))
    }

    #[cfg(feature = "std")]
    pub fn send_file(
        &mut self,
        id: Id,
        file: &std::fs::File,
        range: &mut core::ops::Range<u64>,
    ) -> Result<(), Error> {
        let key = self.writable_stream(id)?;
        self.stream(key).send_file(file, range)
    }

    pub fn send_datagram(
        &mut self,
        id: Id,
        send: impl FnOnce(&mut dyn Transport, Key) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let key = self.changed(id)?;
        let Slot::Datagrams(socket) = self.table.slot(key) else { return Err(Error::UnknownId) };
        let result = socket.send(|| send(self.transport, key));
        if result == Err(Error::Full) {
            self.table.waiters.note_refusal(key);
        }
        result
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn write_whole(&mut self, id: Id, count: usize, produce: Produce<'_>) -> Result<(), Error> {
        used::WHOLE_WRITES.set();
        let key = self.writable_stream(id)?;
        if count > self.table.pool.limit(Output) {
            return Err(Error::TooLarge);
        }
        let route = match self.stream(key).route(count) {
            Some(Route::Queue) => Route::Queue,
            direct => self.free_room_or_refuse(key, count, direct)?,
        };
        self.stream(key).write(route, count, produce);
        Ok(())
    }

    /// Sends early the two queues that may be in the way: the stream's own, and the reserve's.
    ///
    /// That comes before a `direct` route too. Otherwise one stream would keep the reserve until
    /// the flush, and the others' pipelined replies would cost a send each.
    #[cold]
    fn free_room_or_refuse(
        &mut self,
        key: Key,
        count: usize,
        direct: Option<Route>,
    ) -> Result<Route, Error> {
        for sender in [Some(key), self.table.pool.reserve_holder(Output)].into_iter().flatten() {
            self.table.schedule.mark_changed(sender);
            if self.stream(sender).send_early()
                && let Some(route) = self.stream(key).route(count)
            {
                return Ok(route);
            }
        }
        direct.ok_or_else(|| {
            self.stream(key).refuse(count);
            Error::Full
        })
    }

    /// Sends the queue of each stream that has changed. All stay changed, in the same order, since
    /// only the flush runs the callbacks that a send may earn.
    pub fn send_changed_early(&mut self) {
        for _ in 0..self.table.schedule.changed_len() {
            let Some(key) = self.table.schedule.pop_changed() else { return };
            self.table.schedule.mark_changed(key);
            if matches!(self.table.slot(key), Slot::Stream(_)) {
                self.stream(key).send_early();
            }
        }
    }

    #[inline]
    fn writable_stream(&mut self, id: Id) -> Result<Key, Error> {
        let key = self.changed(id)?;
        match self.table.slot(key) {
            Slot::Stream(stream) => stream.check_writable().map(|()| key),
            _ => Err(Error::UnknownId),
        }
    }
}

/// # Everything else
impl ChannelSet<'_> {
    #[inline]
    pub fn pull(&mut self, id: Id, buffer: &mut [u8]) -> Result<usize, Error> {
        let key = self.changed(id)?;
        match self.table.slot(key) {
            Slot::Stream(_) => self.stream(key).pull(buffer),
            _ => Err(Error::UnknownId),
        }
    }

    #[cfg(feature = "futures")]
    pub fn pull_datagrams(&mut self, id: Id) -> Result<(), Error> {
        let key = self.changed(id)?;
        let Slot::Datagrams(socket) = self.table.slot(key) else { return Err(Error::UnknownId) };
        socket.start_pulling();
        Ok(())
    }

    #[cfg(feature = "futures")]
    pub fn pull_datagram(
        &mut self,
        id: Id,
        buffer: &mut [u8],
    ) -> Result<crate::channel::transport::Received, Error> {
        let key = self.changed(id)?;
        let Slot::Datagrams(socket) = self.table.slot(key) else { return Err(Error::UnknownId) };
        socket.pull(self.transport, key, buffer)
    }

    #[inline(always)]
    pub fn request(&mut self, id: Id, request: Request) -> Result<(), Error> {
        used::PULLED_READS.set_if(matches!(request, Request::Pull | Request::PullOnDemand));
        used::HANG_UP_WATCHES.set_if(request == Request::PauseWatching);
        used::DRAIN_WATCHES.set_if(request == Request::WatchDrain);
        self.pass_on(id, request)
    }

    fn pass_on(&mut self, id: Id, request: Request) -> Result<(), Error> {
        let key = self.changed(id)?;
        match self.table.slot(key) {
            slot if slot.is_closed() => return Err(Error::Closed),
            Slot::Stream(_) => self.stream(key).request(request),
            Slot::Datagrams(_) if matches!(request, Request::Pull | Request::PullOnDemand) => {
                return Err(Error::UnknownId);
            }
            Slot::Datagrams(socket) => socket.request(request),
            &mut Slot::Listener(index) => {
                self.table.listener(index).ok_or(Error::UnknownId)?.request(request)?;
            }
            Slot::Vacant => return Err(Error::UnknownId),
        }
        Ok(())
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn close(&mut self, id: Id, cause: Option<Error>) -> Result<(), Error> {
        let key = self.changed(id)?;
        match self.table.slot(key) {
            &mut Slot::Listener(index) => self.close_listener(index),
            slot => slot.phase_mut().ok_or(Error::UnknownId)?.close(cause),
        }
        Ok(())
    }

    pub fn abort(&mut self, id: Id, cause: Error) -> Result<(), Error> {
        self.close(id, Some(cause))?;
        if let Some(phase) = self.table.slot(Key::of(id)).phase_mut() {
            phase.abort(cause);
            self.table.schedule.mark_changed(Key::of(id));
        }
        Ok(())
    }

    /// Closes a connection whose handler has failed.
    pub fn break_off(&mut self, id: Id, cause: Error) -> Result<(), Error> {
        let key = self.changed(id)?;
        if !matches!(self.table.slot(key), Slot::Stream(_)) {
            return self.close(id, Some(cause));
        }
        self.stream(key).break_off(cause);
        Ok(())
    }

    #[cfg(feature = "futures")]
    pub fn flush_now(&mut self, id: Id) -> Result<bool, Error> {
        let key = self.changed(id)?;
        match self.table.slot(key) {
            Slot::Stream(_) => self.stream(key).flush_now(),
            _ => Err(Error::UnknownId),
        }
    }

    pub fn set_timeouts(&mut self, id: Id, timeouts: &Timeouts) -> Result<(), Error> {
        let key = self.changed(id)?;
        // A closing one has its close timeout still to run.
        self.table.schedule.mark_changed(key);
        let profile = match &mut self.table.slots[key.index()] {
            Slot::Stream(stream) => &mut stream.origin.profile,
            Slot::Datagrams(socket) => {
                socket.has_own_timeouts = true;
                &mut socket.profile
            }
            Slot::Listener(index) => {
                &mut self.table.listeners[index.place()].as_mut().ok_or(Error::UnknownId)?.profile
            }
            Slot::Vacant => return Err(Error::UnknownId),
        };
        self.table.profiles.change(profile, timeouts)
    }

    #[cfg(feature = "std")]
    pub fn exit_status(&mut self, id: Id) -> Option<std::process::ExitStatus> {
        self.transport.exit_status(Key::of(id))
    }

    /// The transport, and the key under which it holds `id`. One that failed to open has none.
    pub fn attached(&mut self, id: Id) -> Result<(&mut dyn Transport, Key), Error> {
        match self.find(id)? {
            Slot::Stream(stream) if !stream.is_attached() => Err(Error::Closed),
            _ => Ok((self.transport, Key::of(id))),
        }
    }

    /// Checks an id, and has the flush settle its slot, unless that is past taking requests.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn changed(&mut self, id: Id) -> Result<Key, Error> {
        if !self.find(id)?.is_closed() {
            self.table.schedule.mark_changed(Key::of(id));
        }
        Ok(Key::of(id))
    }
}
