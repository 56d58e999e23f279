//! A byte device as a stream.

use super::driver::{Behind, Condition, Driver, Rings};
use super::queue::Queue;
use super::readiness::Readiness;
use crate::base::error::{ConfigError, Error};
use crate::base::id::Key;
use crate::base::time::{Instant, Nanos};
use crate::connection::endpoint::{Endpoint, SerialPort};
use crate::connection::options::SocketOptions;
use crate::connection::room::{Buffer, Room};
use crate::connection::transport::{Link, Medium, Open};
use crate::reactor::keys::Ready;
use crate::reactor::selector::{Clock, Selection};
use embedded_io::{Error as _, ErrorKind, Read, ReadReady, Write, WriteReady};

/// A UART, or any other byte device, that a handler opens by name just as it opens a port under an
/// operating system: `cx.connect(SerialPort::new("uart0", 19_200), state)`.
///
/// The device's interrupts must mark its [`Readiness`] when bytes arrive and when room comes free.
/// The loop reads and writes only after the device has said that it is ready, so it never blocks.
/// For a device that has no `WriteReady`, see [`paced`](Self::paced). The port takes one input limit
/// and one output limit of the storage's `buffer_bytes`.
///
/// HALs give framing, parity and overrun errors the kinds `InvalidData` and `Other`. Such an error
/// in reading reaches [`Handler::on_failure`](crate::Handler::on_failure) as
/// [`Error::DamagedInput`], and the port stays open, unless the device gives more than 255 with no
/// byte or pause between them. Any other error closes the port, which can be opened again.
#[derive(Debug)]
pub struct Serial<D> {
    name: &'static str,
    device: D,
    readiness: &'static Readiness,
    configure: fn(&mut D, SerialPort<'_>) -> Result<(), Error>,
    is_flushed: Option<fn(&D) -> bool>,
    /// How many bytes a write can be given without blocking.
    room: fn(&mut Self, &dyn Clock) -> Result<usize, ErrorKind>,
    burst: Burst,
    key: Option<Key>,
    link: Link,
    input: Queue,
    behind: Behind,
    output: Queue,
    line_errors: u32,
    /// Since the device last gave a byte, or had nothing to give.
    errors_in_a_row: u8,
    character: Nanos,
    /// When the last byte written leaves the wire. `None` until the device says that it is flushed.
    sent_by: Option<Instant>,
}

/// What a paced device has been given since it was last idle.
#[derive(Debug)]
struct Burst {
    limit: usize,
    written: usize,
    /// Set while the burst is at its limit, since no interrupt says when there is room again.
    next_at: Instant,
}

impl<D: Read + ReadReady + Write> Serial<D> {
    /// A port whose device is already set to the speed and parity that the handler will name.
    pub const fn new(name: &'static str, device: D, readiness: &'static Readiness) -> Self
    where
        D: WriteReady,
    {
        Self::with_room(name, device, readiness, |serial, _| match serial.device.write_ready() {
            Ok(is_ready) => Ok(if is_ready { usize::MAX } else { 0 }),
            Err(error) => Err(error.kind()),
        })
    }

    /// The same for a device that cannot say whether a write would block. `buffer_bytes` is how
    /// many it takes at once while idle: the size of its transmit buffer or FIFO, and at least 1.
    ///
    /// The loop writes that many, and more only when the port's speed says that they have left. So
    /// longer output has short gaps, and a write blocks only if flow control holds the UART up or its
    /// clock is over 1.5% slow. The interrupt need only mark the arrival of bytes.
    pub const fn paced(
        name: &'static str,
        device: D,
        readiness: &'static Readiness,
        buffer_bytes: usize,
    ) -> Self {
        let mut serial = Self::with_room(name, device, readiness, Self::room_in_burst);
        serial.burst.limit = if buffer_bytes == 0 { 1 } else { buffer_bytes };
        serial
    }

    const fn with_room(
        name: &'static str,
        device: D,
        readiness: &'static Readiness,
        room: fn(&mut Self, &dyn Clock) -> Result<usize, ErrorKind>,
    ) -> Self {
        Self {
            name,
            device,
            readiness,
            configure: |_, _| Ok(()),
            is_flushed: None,
            room,
            burst: Burst { limit: 0, written: 0, next_at: Instant::NEVER },
            key: None,
            link: Link::Open,
            input: Queue::new(Buffer::empty()),
            behind: Behind::More,
            output: Queue::new(Buffer::empty()),
            line_errors: 0,
            errors_in_a_row: 0,
            character: Nanos::ZERO,
            sent_by: Some(Instant::ZERO),
        }
    }

    /// Calls `configure` whenever the port is opened, to apply its speed and parity. An error fails
    /// the connect.
    pub const fn configured_by(
        mut self,
        configure: fn(&mut D, SerialPort<'_>) -> Result<(), Error>,
    ) -> Self {
        self.configure = configure;
        self
    }

    /// Takes output to have left one character after `is_flushed` says that the last byte is being
    /// shifted out. Without it, [`Handler::on_drained`](crate::Handler::on_drained) goes by the
    /// port's speed alone, since `embedded-io` can tell only by blocking.
    pub const fn flushed_when(mut self, is_flushed: fn(&D) -> bool) -> Self {
        self.is_flushed = Some(is_flushed);
        self
    }

    /// The device.
    pub fn device(&mut self) -> &mut D {
        &mut self.device
    }

    /// How often the device has reported lost or damaged input. It wraps.
    pub fn line_errors(&self) -> u32 {
        self.line_errors
    }

    fn open_port(&mut self, key: Key, port: SerialPort<'_>) -> Result<Medium, Error> {
        if self.key.is_some() {
            return Err(Error::AddressInUse);
        } else if port.baud() == 0 {
            return Err(Error::InvalidArgument);
        }
        (self.configure)(&mut self.device, port)?;
        self.character = port.character_nanos();
        self.key = Some(key);
        (self.link, self.behind, self.errors_in_a_row) = (Link::Open, Behind::More, 0);
        Ok(Medium::Device)
    }

    fn room_in_burst(&mut self, clock: &dyn Clock) -> Result<usize, ErrorKind> {
        let now = clock.now();
        // With no allowance, a slow UART would fall further behind with each burst until it blocked.
        let allowance = Nanos(self.time_to_send(self.burst.written).0 / 64);
        let idle_at = self.update_sent_by(now).after(allowance);
        if idle_at <= now {
            self.burst.written = 0;
        }
        let room = self.burst.limit.saturating_sub(self.burst.written);
        self.burst.next_at = if room == 0 { idle_at } else { Instant::NEVER };
        Ok(room)
    }

    /// Reads until the device has no more, the queue is full, or something else comes in between.
    fn receive(&mut self) {
        while self.behind == Behind::More && self.input.room() > 0 {
            let result = match self.device.read_ready() {
                Ok(true) => self.device.read(self.input.spare()),
                Ok(false) => return self.errors_in_a_row = 0,
                Err(error) => Err(error),
            };
            match result.map_err(|error| error.kind()) {
                Ok(0) => self.behind = Behind::End,
                Ok(count) => {
                    self.errors_in_a_row = 0;
                    self.input.extend(count);
                }
                Err(ErrorKind::InvalidData | ErrorKind::Other)
                    if self.errors_in_a_row < u8::MAX =>
                {
                    self.errors_in_a_row += 1;
                    self.line_errors = self.line_errors.wrapping_add(1);
                    self.behind = Behind::Damage;
                }
                Err(kind) => return self.fail(kind),
            }
        }
    }

    /// Writes until the device has no more room.
    fn transmit(&mut self, clock: &impl Clock) -> Result<(), ErrorKind> {
        while self.has_output() {
            let len = (self.room)(self, clock)?.min(self.output.len());
            let count = if len == 0 {
                0
            } else {
                self.device.write(&self.output.bytes()[..len]).map_err(|error| error.kind())?
            };
            if count == 0 {
                break;
            }
            self.output.consume(count);
            self.burst.written = self.burst.written.wrapping_add(count);
            self.sent_by = match (self.is_flushed, self.sent_by) {
                (None, Some(earlier)) => {
                    Some(earlier.max(clock.now()).after(self.time_to_send(count)))
                }
                _ => None,
            };
        }
        Ok(())
    }

    pub(super) fn has_output(&self) -> bool {
        self.output.len() > 0 && self.link == Link::Open
    }

    #[cold]
    fn fail(&mut self, kind: ErrorKind) {
        self.link = Link::Failed(match kind {
            ErrorKind::Interrupted => return self.readiness.mark(Ready::BOTH),
            ErrorKind::TimedOut => Error::TimedOut,
            ErrorKind::Unsupported => Error::Unsupported,
            ErrorKind::OutOfMemory => Error::Exhausted,
            _ => Error::ConnectionReset,
        });
    }

    /// Like `undelivered`, but it allows an eighth of a character more: a UART may start a bit
    /// late, and its clock may be slow.
    pub(super) fn needs_line_until(&mut self, clock: &impl Clock) -> Option<Instant> {
        let now = clock.now();
        let free_at = self.update_sent_by(now).after(Nanos(self.character.0 / 8));
        (free_at > now).then_some(free_at)
    }

    /// When the last bit leaves the wire, or, while the device is not flushed, when to ask again.
    fn update_sent_by(&mut self, now: Instant) -> Instant {
        let is_flushed = self.is_flushed.is_some_and(|is_flushed| is_flushed(&self.device));
        let sent_by = self.sent_by.unwrap_or(now.after(self.time_to_send(1)));
        if is_flushed {
            self.sent_by = Some(sent_by);
        }
        sent_by
    }

    fn time_to_send(&self, characters: usize) -> Nanos {
        Nanos(self.character.0.saturating_mul(characters as u64))
    }
}

impl<D: Read + ReadReady + Write + 'static> Driver for Serial<D> {
    fn rings(&self) -> Rings {
        Rings { borrowers: 1, ..Rings::NONE }
    }

    fn prepare(
        &mut self,
        room: &mut Room,
        input_limit: usize,
        output_limit: usize,
    ) -> Result<(), ConfigError> {
        (self.input, self.output) =
            (Queue::new(room.take(input_limit)?), Queue::new(room.take(output_limit)?));
        Ok(())
    }

    fn poll(&mut self, clock: &impl Clock, _: &mut Selection<'_>) {
        self.readiness.clear(Ready::BOTH);
        if let Some(key) = self.key {
            self.receive();
            self.send(key, clock);
        }
    }

    fn is_marked(&self) -> bool {
        self.readiness.is_marked()
    }

    fn next_poll(&self) -> Instant {
        self.burst.next_at
    }

    fn holds(&self, key: Key) -> bool {
        self.key == Some(key)
    }

    fn open(
        &mut self,
        key: Key,
        open: &Open<'_>,
        _: &SocketOptions,
    ) -> Option<Result<Medium, Error>> {
        match *open {
            Open::Connect(Endpoint::Serial(port)) if port.name() == self.name => {
                Some(self.open_port(key, port))
            }
            _ => None,
        }
    }

    fn detach(&mut self, _: Key, _: &impl Clock) {
        self.key = None;
        self.burst.next_at = Instant::NEVER;
        self.input.consume(usize::MAX);
        self.output.consume(usize::MAX);
    }

    fn condition(&mut self, _: Key) -> Condition {
        Condition {
            link: self.link,
            input: self.input.len(),
            behind: self.behind,
            queued: self.output.len(),
            room: self.output.room(),
        }
    }

    fn peek(&mut self, _: Key, buffer: &mut [u8]) {
        buffer.copy_from_slice(&self.input.bytes()[..buffer.len()]);
    }

    fn consume(&mut self, _: Key, count: usize) {
        self.input.consume(count);
    }

    fn clear_damage(&mut self, _: Key) {
        if self.behind == Behind::Damage {
            self.behind = Behind::More;
        }
    }

    fn write(&mut self, _: Key, bytes: &[u8]) {
        self.output.spare()[..bytes.len()].copy_from_slice(bytes);
        self.output.extend(bytes.len());
    }

    fn send(&mut self, _: Key, clock: &impl Clock) {
        self.burst.next_at = Instant::NEVER;
        if let Err(kind) = self.transmit(clock) {
            self.fail(kind);
        }
    }

    fn undelivered(&mut self, _: Key, clock: &impl Clock) -> Option<Instant> {
        let now = clock.now();
        Some(self.update_sent_by(now)).filter(|&sent_by| sent_by > now)
    }
}
