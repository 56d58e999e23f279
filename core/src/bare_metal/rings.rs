//! The devices' rings as a transport.
//!
//! Input stays in its ring until the handler has taken it. An offer copies it to one buffer that all
//! streams share, since a ring can wrap around. A write goes straight into the send ring, or is
//! refused. So no stream ever waits for another.

use super::board::Board;
use super::driver::{Behind, Condition, Driver, report};
use super::platform::BareMetal;
use crate::base::error::{ConfigError, Error};
use crate::base::id::Key;
use crate::base::slots::Slots;
use crate::base::time::Instant;
use crate::connection::endpoint::Endpoint;
use crate::connection::memory::Memory;
use crate::connection::options::{Options, SocketOptions};
use crate::connection::room::{Buffer, Cursors, Prepared, RingStage, Room};
use crate::connection::transport::*;
use crate::reactor::keys::{Interest, Ready};
use crate::reactor::selector::Selection;
use core::net::{IpAddr, SocketAddr};
use core::ops::Range;

pub(super) struct Streams {
    cursors: Slots<Cursors>,
    input_limit: usize,
    output_limit: usize,
    /// A socket takes no bytes until it is connected, so they wait here, for one socket at a time.
    early: Buffer,
    early_owner: Option<Key>,
    dropped_bytes: usize,
}

impl Streams {
    /// None yet, until the loop is built.
    pub const fn new() -> Self {
        Self {
            cursors: Slots::Static(&mut []),
            input_limit: 0,
            output_limit: 0,
            early: Buffer::empty(),
            early_owner: None,
            dropped_bytes: 0,
        }
    }

    #[inline(never)]
    fn of(&mut self, key: Key) -> &mut Cursors {
        &mut self.cursors[key.index()]
    }
}

impl Condition {
    fn has_failed(&self) -> bool {
        matches!(self.link, Link::Failed(_))
    }

    fn has_peer_ended(&self) -> bool {
        self.behind == Behind::End || self.has_failed()
    }

    /// What a read finds behind the last byte.
    fn after_input(&self) -> Error {
        match (self.behind, self.link) {
            (Behind::Damage, _) => Error::DamagedInput,
            (Behind::End, _) => Error::Closed,
            (Behind::More, Link::Failed(cause)) => cause,
            (Behind::More, _) => Error::WouldBlock,
        }
    }
}

impl<B: Board, D: Driver> BareMetal<B, D> {
    /// A stream is readable with anything that its handler has not seen, and writable once any of
    /// its output has left.
    pub(super) fn report_streams(&mut self, selection: &mut Selection<'_>) {
        for key in (0..self.streams.cursors.len()).map(Key::from_index) {
            if self.streams.of(key).stage == RingStage::Other {
                continue;
            }
            let (now, cursors) = (self.condition(key), self.streams.of(key));
            let has_news = now.input > cursors.seen || now.behind == Behind::Damage;
            let has_connected =
                cursors.stage == RingStage::Connecting && now.link != Link::Connecting;
            let is_readable = now.has_peer_ended() || (has_news && !cursors.watches_end);
            let is_writable = has_connected || now.queued < cursors.queued || now.has_failed();
            report(selection, key, Ready::new(is_readable, is_writable));
        }
    }

    /// How a stream stands, counting what was written before it was connected.
    #[inline(never)]
    fn condition(&mut self, key: Key) -> Condition {
        let (mut now, streams) = (self.devices.condition(key), &mut self.streams);
        let early = if streams.early_owner == Some(key) { streams.of(key).queued } else { 0 };
        match now.link {
            Link::Open if early > 0 => {
                streams.early_owner = None;
                self.devices.write(key, &streams.early[..early]);
                (now.queued, now.room) = (early, now.room - early);
            }
            Link::Connecting if streams.early_owner.is_none_or(|owner| owner == key) => {
                (now.queued, now.room) = (early, streams.early.len() - early);
            }
            _ => now.queued += early,
        }
        now
    }

    fn open_device(
        &mut self,
        key: Key,
        open: &Open<'_>,
        options: &SocketOptions,
    ) -> Result<Medium, Error> {
        let missing = if matches!(open, Open::Connect(Endpoint::Serial(_))) {
            Error::NotFound
        } else {
            Error::Unsupported
        };
        self.devices.open(key, open, options).unwrap_or(Err(missing))
    }

    /// Takes `len` bytes if there is room for `least`, or as many as fit. Returns how many it took,
    /// and what then counts against the water marks.
    #[inline(never)]
    fn take(&mut self, key: Key, len: usize, least: usize, produce: Produce<'_>) -> (usize, usize) {
        let now = self.condition(key);
        let streams = &mut self.streams;
        if now.has_failed() {
            streams.of(key).stage = RingStage::Lost;
            streams.dropped_bytes = streams.dropped_bytes.wrapping_add(len);
            produce(&mut |_| {});
            return (len, 0);
        }
        let taken = if now.room < least { 0 } else { len.min(now.room) };
        let cursors = streams.of(key);
        let mut places = cursors.queued..cursors.queued + taken;
        cursors.queued += taken;
        if taken < len {
            cursors.wanted = least;
        }
        if taken >= least {
            produce(&mut |bytes| self.put(key, &now.link, &mut places, bytes));
        }
        (taken, self.held(&Condition { queued: now.queued + taken, room: now.room - taken, ..now }))
    }

    /// Fills the first of the `places` that a write has taken in the output.
    #[inline(never)]
    fn put(&mut self, key: Key, link: &Link, places: &mut Range<usize>, bytes: &[u8]) {
        let bytes = &bytes[..places.len().min(bytes.len())];
        if *link != Link::Connecting {
            self.devices.write(key, bytes);
        } else if !bytes.is_empty() {
            self.streams.early[places.start..][..bytes.len()].copy_from_slice(bytes);
            self.streams.early_owner = Some(key);
        }
        places.start += bytes.len();
    }

    /// A ring that is larger than the output limit counts only with its last part, as a kernel's
    /// buffer does not count at all.
    fn held(&self, now: &Condition) -> usize {
        now.queued.min(self.streams.output_limit.saturating_sub(now.room))
    }
}

impl<B: Board, D: Driver> Transport for BareMetal<B, D> {
    fn has_datagrams() -> bool {
        D::HAS_DATAGRAMS
    }

    #[inline(always)]
    fn prepare(&mut self, room: &mut Room) -> Result<Prepared, ConfigError> {
        let rings = self.devices.rings();
        let share = room.limit_for(2 + 2 * rings.borrowers);
        let input_limit = room.input_limit.unwrap_or(share.min(rings.input));
        let has_own_rings = rings.borrowers == 0 && rings.output != usize::MAX;
        let output_share = if has_own_rings { rings.output } else { share.min(rings.output) };
        let output_limit = room.output_limit.unwrap_or(output_share);
        ConfigError::unless(
            input_limit <= rings.input,
            "input_limit",
            "must fit in a socket's receive ring, `RECEIVE` of `Sockets`",
        )?;
        ConfigError::unless(
            output_limit <= rings.output,
            "output_limit",
            "must fit in a socket's send ring, `SEND` of `Sockets`",
        )?;
        let memory =
            room.take(if room.needs_offers || room.bytes > 0 { input_limit } else { 0 })?;
        self.devices.prepare(room, input_limit, output_limit)?;
        let early = room.take(room.left().min(output_limit))?;
        self.streams = Streams {
            cursors: room.take_cursors()?,
            input_limit,
            output_limit,
            early,
            ..Streams::new()
        };
        Ok(Prepared { input_limit, output_limit, memory })
    }

    fn open(&mut self, key: Key, open: Open<'_>, options: &Options) -> Result<Medium, Error> {
        if options.has_tls() {
            return Err(Error::Unsupported);
        }
        let medium = self.open_device(key, &open, options.socket())?;
        let stage = match (medium, open) {
            (Medium::Listener | Medium::Datagrams, _) => RingStage::Other,
            (_, Open::Adopt(_)) => RingStage::Open,
            _ => RingStage::Connecting,
        };
        *self.streams.of(key) =
            Cursors { stage, is_socket: medium == Medium::Socket, ..Cursors::default() };
        Ok(medium)
    }

    fn accept(&mut self, listener: Key, key: Key) -> Result<Arrival, Error> {
        let peer = self.devices.accept(listener, key)?;
        *self.streams.of(key) =
            Cursors { stage: RingStage::Open, is_socket: true, ..Cursors::default() };
        Ok(Arrival { peer, has_handshake: false })
    }

    #[cfg(feature = "names")]
    fn finish_lookup(&mut self, key: Key, addresses: &mut [IpAddr]) -> Result<usize, Error> {
        self.devices.finish_lookup(key, addresses)
    }

    #[cfg(feature = "names")]
    fn redial(
        &mut self,
        key: Key,
        address: SocketAddr,
        options: &SocketOptions,
    ) -> Result<(), Error> {
        if self.devices.holds(key) {
            self.devices.abandon(key);
            self.devices.detach(key, &self.board);
        }
        self.open_device(key, &Open::Connect(address.into()), options).map(drop)
    }

    #[inline(never)]
    fn settle(&mut self, key: Key, wants: Wants, _: &mut Memory<'_>) -> Status {
        let mut status = Status::IDLE;
        let reads = matches!(wants.input, Reading::Offers | Reading::Pulls | Reading::HangUp);
        self.may_be_ready = true;
        if D::HAS_DATAGRAMS && self.streams.of(key).stage == RingStage::Other {
            if matches!(wants.occasion, Occasion::Ready(ready) if ready.is_writable()) {
                self.streams.of(key).wanted = 0;
            }
            status.has_room = self.streams.of(key).wanted == 0;
            status.output =
                if wants.output == Writing::More { Outflow::Sent } else { Outflow::Ended };
            status.interest = Interest::new(reads, !status.has_room);
            return status;
        }
        if wants.occasion != Occasion::Look {
            self.devices.send(key, &self.board);
        }
        let now = self.condition(key);
        let is_closing = matches!(wants.output, Writing::Close | Writing::Break);
        status.queued = self.held(&now);
        let cursors = self.streams.of(key);
        status.has_room = now.room >= cursors.wanted || now.has_failed();
        if cursors.stage == RingStage::Connecting {
            status.link = match now.link {
                Link::Failed(Error::ConnectionReset) if now.input == 0 => {
                    Link::Failed(Error::ConnectionRefused)
                }
                Link::Failed(_) if now.input > 0 => Link::Open,
                link => link,
            };
            if status.link != Link::Open || wants.occasion == Occasion::Early {
                status.output = if is_closing && now.queued == 0 {
                    Outflow::Ended
                } else {
                    Outflow::WaitsForPeer
                };
                return Status { interest: Interest::BOTH, queued: now.queued, ..status };
            }
            cursors.stage = RingStage::Open;
        }

        // As under an operating system, only output or a close finds a failure ahead of the input.
        if now.has_failed()
            && (now.queued + cursors.wanted > 0
                || cursors.stage == RingStage::Lost
                || is_closing
                || (cursors.stage, wants.output) == (RingStage::Open, Writing::End))
        {
            status.link = now.link;
        } else if now.queued > 0 {
            // A socket's ring stands for a kernel's buffer, where bytes can wait for a slow reader.
            let is_in_the_way = wants.keeps_room || wants.output != Writing::More;
            if is_in_the_way || !cursors.is_socket {
                status.output = Outflow::WaitsForPeer;
            }
        } else if wants.output != Writing::More {
            status.output = Outflow::Ended;
        }
        if cursors.stage == RingStage::Open && matches!(wants.output, Writing::End | Writing::Close)
        {
            cursors.stage = RingStage::OutputEnded;
            self.devices.end_output(key);
        }
        status.has_sent = now.queued < core::mem::replace(&mut cursors.queued, now.queued);
        if status.has_room {
            cursors.wanted = 0;
        }

        cursors.watches_end = wants.input == Reading::HangUp;
        if matches!(
            wants.input,
            Reading::Pulls | Reading::PullsLater | Reading::Never | Reading::Discard
        ) {
            cursors.seen = 0;
        }
        status.input = match wants.input {
            Reading::HangUp if now.has_peer_ended() => Inflow::HungUp,
            Reading::Discard if cursors.is_socket && !now.has_peer_ended() => {
                Inflow::Discarding(now.input.min(u16::MAX.into()) as u16)
            }
            Reading::Pulls | Reading::PullsLater
                if now.input > 0 && wants.occasion == Occasion::Overdue =>
            {
                Inflow::Arrived
            }
            _ if cursors.seen > 0 => Inflow::Partial,
            _ => Inflow::Awaited,
        };
        let discards = matches!(status.input, Inflow::Discarding(_));
        if discards {
            self.devices.consume(key, now.input);
        }
        status.interest = Interest::new(reads || discards, now.queued > 0 && !now.has_failed());
        status
    }

    fn input(&mut self, key: Key, ask: Ask, memory: &mut Memory<'_>) -> Input {
        let (now, seen) = (self.condition(key), self.streams.of(key).seen);
        let len = now.input.min(self.streams.input_limit);
        self.devices.peek(key, memory.get(0..len));
        if now.input > seen || (ask == Ask::Again && len > 0) {
            return Input::Bytes {
                range: 0..len,
                is_news: len > seen,
                has_more: now.input > len || now.behind == Behind::Damage,
            };
        }
        match now.after_input() {
            Error::WouldBlock => Input::Nothing,
            Error::Closed => Input::End(0..len),
            Error::DamagedInput => {
                self.devices.clear_damage(key);
                Input::Damaged
            }
            cause => Input::Failed(cause),
        }
    }

    fn consume(
        &mut self,
        key: Key,
        offered: Range<usize>,
        taken: usize,
        _: bool,
        _: &mut Memory<'_>,
    ) {
        self.streams.of(key).seen = offered.len() - taken;
        self.devices.consume(key, taken);
    }

    fn read(&mut self, key: Key, buffer: &mut [u8], _: &mut Memory<'_>) -> Result<usize, Error> {
        let now = self.condition(key);
        let len = now.input.min(buffer.len());
        self.devices.peek(key, &mut buffer[..len]);
        self.devices.consume(key, len);
        match now.after_input() {
            _ if len > 0 => Ok(len),
            Error::Closed => Ok(0),
            error => {
                self.devices.clear_damage(key);
                Err(error)
            }
        }
    }

    fn write_some(&mut self, key: Key, bytes: &[u8], _: &mut Memory<'_>) -> (usize, usize) {
        self.take(key, bytes.len(), 1, &mut |emit| emit(bytes))
    }

    fn write(
        &mut self,
        key: Key,
        len: usize,
        produce: Produce<'_>,
        _: &mut Memory<'_>,
    ) -> Option<usize> {
        let (taken, held) = self.take(key, len, len, produce);
        (taken == len).then_some(held)
    }

    fn queued_bytes(&self, key: Key) -> usize {
        self.streams.cursors.get(key.index()).map_or(0, |cursors| cursors.queued)
    }

    fn undelivered(&mut self, key: Key) -> Option<Instant> {
        // The key turns writable as its ring empties.
        let is_queued = self.streams.of(key).queued > 0;
        if is_queued { Some(Instant::NEVER) } else { self.devices.undelivered(key, &self.board) }
    }

    fn end(&mut self, key: Key, how: End, _: &mut Memory<'_>) -> bool {
        // A connect by name holds nothing once its last address has failed.
        let is_held = self.devices.holds(key);
        let Cursors { stage, queued: mut dropped, .. } = *self.streams.of(key);
        if is_held {
            if stage != RingStage::Other {
                dropped = self.condition(key).queued;
            }
            if how != End::Close {
                self.devices.abandon(key);
            }
            self.devices.detach(key, &self.board);
        }
        self.streams.early_owner.take_if(|owner| *owner == key);
        self.streams.dropped_bytes = self.streams.dropped_bytes.wrapping_add(dropped);
        *self.streams.of(key) = Cursors::default();
        stage == RingStage::Lost || dropped > 0
    }

    fn address(&mut self, key: Key, side: Side) -> Result<SocketAddr, Error> {
        self.devices.address(key, side)
    }

    fn receive_from(&mut self, key: Key, buffer: &mut [u8]) -> Result<Received, Error> {
        self.devices.receive_from(key, buffer)
    }

    fn send_to(
        &mut self,
        key: Key,
        bytes: &[u8],
        local: Option<IpAddr>,
        receiver: SocketAddr,
    ) -> Result<(), Error> {
        if local.is_some() || !D::HAS_DATAGRAMS {
            return Err(Error::Unsupported);
        }
        let result = self.devices.send_to(key, bytes, receiver);
        self.streams.of(key).wanted |= usize::from(result == Err(Error::WouldBlock));
        result
    }

    fn take_dropped_bytes(&mut self) -> usize {
        core::mem::take(&mut self.streams.dropped_bytes)
    }
}
