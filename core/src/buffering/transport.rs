//! The buffering as the engine sees it.

use super::pool::Side;
use super::reader::{Intake, Origin};
use super::sockets::Sockets;
use super::stream::{Stage, Stream};
use super::writer::{Flow, Route, UNITS_A_FLUSH};
use super::{Buffered, Tables};
use crate::base::error::{ConfigError, Error};
use crate::base::id::Key;
use crate::base::tally::Tally;
use crate::base::time::Instant;
use crate::connection::memory::Memory;
use crate::connection::options::Options;
use crate::connection::room::{Prepared, Room};
use crate::connection::transport::{
    self, Arrival, Ask, End, Input, Medium, Occasion, Open, Produce, Received, Status, Transport,
    Wants,
};
use crate::metrics::Metrics;
use crate::reactor::keys::Interest;
use crate::reactor::selector::{Clock, Selected, Selection, Selector};
use core::any::Any;
use core::net::{IpAddr, SocketAddr};
use core::ops::Range;

impl<S: Sockets> Clock for Buffered<S> {
    #[inline]
    fn now(&self) -> Instant {
        self.shared.sockets.now()
    }
}

impl<S: Sockets> Selector for Buffered<S> {
    #[inline(always)]
    fn select(&mut self, selection: &mut Selection<'_>) -> Result<Selected, Error> {
        self.sockets().select(selection)
    }

    fn attach(&mut self, key: Key, source: &mut dyn Any) -> Result<(), Error> {
        self.sockets().attach(key, source)
    }

    fn set_interest(&mut self, key: Key, from: Interest, to: Interest) -> Result<(), Error> {
        self.sockets().set_interest(key, from, to)
    }

    fn detach(&mut self, key: Key) {
        self.sockets().detach(key);
    }

    fn rebuild(&mut self) -> Result<(), Error> {
        self.sockets().rebuild()
    }

    fn pause(&mut self, deadline: Instant) {
        self.sockets().pause(deadline);
    }

    #[cfg(feature = "std")]
    fn report(&self, line: core::fmt::Arguments<'_>) {
        self.shared.sockets.report(line);
    }

    fn deadline(&mut self) -> Option<Instant> {
        self.sockets().deadline()
    }
}

impl<S: Sockets> Transport for Buffered<S> {
    fn has_datagrams() -> bool {
        true
    }

    fn prepare(&mut self, room: &mut Room) -> Result<Prepared, ConfigError> {
        let Tables { streams, waiters, pool, prepared } =
            Tally::count_then_allocate(|tally| Tables::new(room, tally))?;
        (self.streams, self.shared.waiters, self.shared.pool) = (streams, waiters, pool);
        self.shared.slot.keys = room.keys;
        Ok(prepared)
    }

    fn open(&mut self, key: Key, open: Open<'_>, options: &Options) -> Result<Medium, Error> {
        self.open_stream(key, open, options)
    }

    fn accept(&mut self, listener: Key, key: Key) -> Result<Arrival, Error> {
        self.accept_stream(listener, key)
    }

    #[cfg(feature = "std")]
    fn lookup_scopes(&mut self, key: Key, scopes: &mut [u32]) {
        self.shared.sockets.lookup_scopes(key, scopes);
    }

    #[cfg(feature = "names")]
    fn finish_lookup(&mut self, key: Key, addresses: &mut [IpAddr]) -> Result<usize, Error> {
        self.sockets().finish_lookup(key, addresses)
    }

    #[cfg(feature = "names")]
    fn redial(
        &mut self,
        key: Key,
        address: SocketAddr,
        options: &crate::port::SocketOptions,
    ) -> Result<(), Error> {
        let (stage, sockets) = (&mut self.streams[key.index()].stage, &mut self.shared.sockets);
        if core::mem::replace(stage, Stage::Absent) != Stage::Absent {
            sockets.abandon(key);
            sockets.detach(key);
        }
        sockets
            .open(key, Open::Connect(address.into()), options)
            .map(|_| *stage = Stage::Connecting)
    }

    #[inline(always)]
    fn send(&mut self, key: Key, occasion: Occasion, memory: &mut Memory<'_>) -> Option<bool> {
        self.active(key, memory).send_before_settling(occasion)
    }

    fn settle(&mut self, key: Key, wants: Wants, memory: &mut Memory<'_>) -> Status {
        self.active(key, memory).settle(wants)
    }

    #[inline(always)]
    fn input(&mut self, key: Key, ask: Ask, memory: &mut Memory<'_>) -> Input {
        self.active(key, memory).fetch(ask)
    }

    #[inline(always)]
    fn consume(
        &mut self,
        key: Key,
        offered: Range<usize>,
        taken: usize,
        awaits_rest: bool,
        memory: &mut Memory<'_>,
    ) {
        if self.shared.origin != Origin::Scratch || offered.start + taken < offered.end {
            self.active(key, &mut memory.reborrow()).keep_rest(offered, taken, awaits_rest);
        }
    }

    fn read(
        &mut self,
        key: Key,
        buffer: &mut [u8],
        memory: &mut Memory<'_>,
    ) -> Result<usize, Error> {
        self.active(key, memory).read(buffer)
    }

    #[inline]
    fn write_some(&mut self, key: Key, bytes: &[u8], memory: &mut Memory<'_>) -> (usize, usize) {
        let mut active = self.active(key, memory);
        (active.write_some(bytes), active.stream.queue.len())
    }

    fn write(
        &mut self,
        key: Key,
        len: usize,
        produce: Produce<'_>,
        memory: &mut Memory<'_>,
    ) -> Option<usize> {
        let mut active = self.active(key, memory);
        let mut route = active.route(len);
        if route != Some(Route::Queue) {
            route = self.free_room_or_refuse(key, len, route, memory);
            active = self.active(key, memory);
        }
        match route? {
            Route::Queue => active.append_all(len, produce),
            Route::Direct => active.rarely(|it| it.send_promised(len, produce)),
        }
        Some(active.stream.queue.len())
    }

    #[cfg(feature = "std")]
    fn send_file(
        &mut self,
        key: Key,
        file: &std::fs::File,
        range: &mut Range<u64>,
        memory: &mut Memory<'_>,
    ) -> bool {
        let mut active = self.active(key, memory);
        active.stream.stage == Stage::Switching || active.send_file(file, range)
    }

    fn splice(
        &mut self,
        from: Key,
        to: Key,
        offered: usize,
        memory: &mut Memory<'_>,
    ) -> Option<usize> {
        self.relay(from, to, offered, memory)
    }

    fn queued_bytes(&self, key: Key) -> usize {
        let stream = &self.streams[key.index()];
        stream.queue.len() + self.shared.session(key, stream).unsent_bytes
    }

    fn is_held_up(&self, key: Key) -> bool {
        let Stream { intake, flow, units_sent, .. } = self.streams[key.index()];
        // The last has sent all that one turn allows, with its peer keeping up.
        intake == Intake::WaitingForPool
            || flow == Flow::WaitingForPool
            || (flow == Flow::Ready && units_sent >= UNITS_A_FLUSH)
    }

    fn undelivered(&mut self, key: Key) -> Option<Instant> {
        self.present(key)?.undelivered(key)
    }

    fn hides_delivery(&mut self, key: Key) -> bool {
        self.present(key).is_some_and(|sockets| sockets.hides_delivery(key))
    }

    fn last_delivery(&mut self, key: Key) -> Option<Instant> {
        self.present(key)?.last_delivery(key)
    }

    fn outlives_loop(&self) -> bool {
        true
    }

    #[cfg(feature = "std")]
    fn exit_status(&mut self, key: Key) -> Option<std::process::ExitStatus> {
        self.sockets().exit_status(key)
    }

    fn end(&mut self, key: Key, how: End, memory: &mut Memory<'_>) -> bool {
        let in_system =
            self.present(key).filter(|_| how == End::Cut).map_or(0, |it| it.undelivered_bytes(key));
        let mut active = self.active(key, memory);
        let kept = active.shared.session(key, active.stream).unsent_bytes;
        let is_open = active.stream.stage == Stage::Open;
        active.fail(Error::ConnectionReset);
        active.note_loss(if is_open { kept + in_system } else { 0 });
        active.take_cause();
        active.stop_waiting();
        active.drop_held(usize::MAX);
        active.end_session();
        if let Some(sockets) = self.present(key) {
            if how != End::Close {
                sockets.abandon(key);
            }
            sockets.detach(key);
        }
        core::mem::take(&mut self.streams[key.index()]).flow == Flow::Failed { has_lost: true }
    }

    fn address(&mut self, key: Key, side: transport::Side) -> Result<SocketAddr, Error> {
        self.present(key).ok_or(Error::Closed)?.address(key, side)
    }

    fn receive_from(&mut self, key: Key, buffer: &mut [u8]) -> Result<Received, Error> {
        self.sockets().receive_from(key, buffer)
    }

    fn send_to(
        &mut self,
        key: Key,
        bytes: &[u8],
        local: Option<IpAddr>,
        receiver: SocketAddr,
    ) -> Result<(), Error> {
        let result = self.sockets().send_to(key, bytes, local, receiver);
        if result == Err(Error::WouldBlock) {
            self.streams[key.index()].flow = Flow::Refused;
        }
        result
    }

    #[cfg(feature = "tls")]
    fn start_tls(
        &mut self,
        key: Key,
        options: &Options,
        memory: &mut Memory<'_>,
    ) -> Result<(), Error> {
        self.active(key, memory).begin_switch(options)
    }

    #[inline(always)]
    fn next_unblocked(&mut self, memory: &mut Memory<'_>) -> Option<Key> {
        let waiters = &self.shared.waiters;
        if waiters.count() | waiters.writers.len() == 0 {
            None
        } else {
            self.grant(&mut memory.reborrow())
        }
    }

    #[inline]
    fn is_behind(&self) -> bool {
        self.shared.has_waiting_handshakes
    }

    fn catch_up(&mut self, memory: &mut Memory<'_>) -> Option<Key> {
        let now = self.now();
        let layer = self.shared.layer().ok()?;
        let next = layer.next_waiting(now);
        self.shared.has_waiting_handshakes = next.is_some() || layer.has_waiting();
        next.inspect(|&key| self.active(key, memory).continue_handshake())
    }

    fn take_dropped_bytes(&mut self) -> usize {
        core::mem::take(&mut self.shared.dropped_bytes)
    }

    #[inline]
    fn measure(&self, metrics: &mut Metrics) {
        metrics.pool_used = self.shared.pool.used() as u32;
        metrics.pool_capacity = self.shared.pool.capacity() as u32;
        metrics.pool_waiters = self.shared.waiters.count();
        metrics.pool_waits = self.shared.waiters.waits_begun();
        metrics.tls_handshakes = self.shared.handshakes;
        metrics.tls_handshake_failures = self.shared.failed_handshakes;
    }

    fn parts(&mut self) -> [Option<&mut dyn Any>; 2] {
        [Some(&mut self.shared.sockets), Some(&mut self.shared.slot)]
    }
}

impl<S: Sockets> Buffered<S> {
    /// The sockets, if they hold anything under `key`.
    fn present(&mut self, key: Key) -> Option<&mut S> {
        (self.streams[key.index()].stage != Stage::Absent).then_some(&mut self.shared.sockets)
    }

    /// Sends early the two queues that may be in the way: the stream's own, and the reserve's.
    ///
    /// That comes before a `direct` route too. Otherwise one stream would keep the reserve until
    /// the flush, and the others' pipelined replies would cost a send each.
    #[cold]
    fn free_room_or_refuse(
        &mut self,
        key: Key,
        len: usize,
        direct: Option<Route>,
        memory: &mut Memory<'_>,
    ) -> Option<Route> {
        for sender in
            [Some(key), self.shared.pool.reserve_holder(Side::Output)].into_iter().flatten()
        {
            if self.active(sender, memory).send_queue_early()
                && let Some(route) = self.active(key, memory).route(len)
            {
                return Some(route);
            }
        }
        if direct.is_none() {
            self.active(key, memory).refuse(len);
        }
        direct
    }

    /// Lends a buffer to the first that waits for one. Lending on its behalf keeps a newcomer, or
    /// the stream that has just let go, from getting there first.
    #[cold]
    fn grant(&mut self, memory: &mut Memory<'_>) -> Option<Key> {
        // Bytes that are not being read leave the reserve as soon as they fit elsewhere.
        if let Some(holder) = self.shared.pool.reserve_holder(Side::Input)
            && matches!(self.streams[holder.index()].intake, Intake::Resting | Intake::Watching)
        {
            self.active(holder, memory).drop_held(0);
        }
        if let Some(reader) = self.shared.waiters.first_reader()
            && self.active(reader, memory).grant_input()
        {
            return Some(reader);
        }
        if let Some(writer) = self.shared.waiters.writers.front().map(Key)
            && self.active(writer, memory).grant_output()
        {
            return self.shared.waiters.writers.pop().map(Key);
        }
        self.shared.waiters.hoarder.take()
    }
}
