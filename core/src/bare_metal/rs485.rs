//! A serial port on a half-duplex line, whose transmitter the loop turns on and off.

use super::driver::{Condition, Driver, Rings};
use super::serial::Serial;
use crate::base::error::{ConfigError, Error};
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::connection::options::SocketOptions;
use crate::connection::room::Room;
use crate::connection::transport::{Medium, Open};
use crate::reactor::selector::{Clock, Selection};
use embedded_io::{Read, ReadReady, Write};

/// A [`Serial`] port behind an RS-485 transceiver with a direction pin.
///
/// The pin is set before the first byte is written. It is released once the last bit has left, in
/// the first turn after an eighth of a character more, and before
/// [`Handler::on_drained`](crate::Handler::on_drained). Give the port
/// [`flushed_when`](Serial::flushed_when): by its speed alone, a UART whose clock is 1% slow would
/// lose the last byte of a hundred. An abort releases the pin at once.
///
/// ```
/// # use embedded_io::{Read, ReadReady, Write, WriteReady};
/// # use ioratio_core::bare_metal::{Driver, Rs485, Serial};
/// # struct Pin;
/// # impl Pin { fn set_level(&mut self, _: bool) {} }
/// # fn bus<U>(serial: Serial<U>, mut pin: Pin) -> impl Driver
/// # where U: Read + ReadReady + Write + WriteReady + 'static {
/// Rs485::new(serial, move |is_sending| pin.set_level(is_sending))
/// # }
/// ```
pub struct Rs485<D, P> {
    serial: Serial<D>,
    set_pin: P,
    direction: Direction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Direction {
    Receiving,
    Sending { look_again: Instant },
}

impl<D: Read + ReadReady + Write, P: FnMut(bool)> Rs485<D, P> {
    /// `set_pin` is given true to drive the line, and false to release it, as it is here at once.
    pub fn new(serial: Serial<D>, mut set_pin: P) -> Self {
        set_pin(false);
        Self { serial, set_pin, direction: Direction::Receiving }
    }

    /// The port.
    pub fn serial(&mut self) -> &mut Serial<D> {
        &mut self.serial
    }

    fn set_direction(&mut self, direction: Direction) {
        let is_sending = direction != Direction::Receiving;
        if is_sending != (self.direction != Direction::Receiving) {
            (self.set_pin)(is_sending);
        }
        self.direction = direction;
    }

    /// Runs something that may send, with the line driven if there is output.
    fn driving(&mut self, clock: &impl Clock, run: impl FnOnce(&mut Serial<D>)) {
        if self.serial.has_output() {
            self.set_direction(Direction::Sending { look_again: Instant::NEVER });
        }
        run(&mut self.serial);
        if self.direction != Direction::Receiving {
            self.release_if_sent(clock);
        }
    }

    /// If output is still leaving, returns when to look again.
    fn release_if_sent(&mut self, clock: &impl Clock) -> Option<Instant> {
        let look_again = if self.serial.has_output() {
            Some(Instant::NEVER)
        } else {
            self.serial.needs_line_until(clock)
        };
        match (self.direction, look_again) {
            (Direction::Receiving, _) => {}
            (_, Some(look_again)) => self.set_direction(Direction::Sending { look_again }),
            (_, None) => self.set_direction(Direction::Receiving),
        }
        look_again
    }
}

impl<D, P> Driver for Rs485<D, P>
where
    D: Read + ReadReady + Write + 'static,
    P: FnMut(bool) + 'static,
{
    fn rings(&self) -> Rings {
        self.serial.rings()
    }

    fn prepare(
        &mut self,
        room: &mut Room,
        input_limit: usize,
        output_limit: usize,
    ) -> Result<(), ConfigError> {
        self.serial.prepare(room, input_limit, output_limit)
    }

    fn poll(&mut self, clock: &impl Clock, selection: &mut Selection<'_>) {
        self.driving(clock, |serial| serial.poll(clock, selection));
    }

    fn is_marked(&self) -> bool {
        self.serial.is_marked()
    }

    fn next_poll(&self) -> Instant {
        match self.direction {
            Direction::Receiving => self.serial.next_poll(),
            Direction::Sending { look_again } => look_again.min(self.serial.next_poll()),
        }
    }

    fn holds(&self, key: Key) -> bool {
        self.serial.holds(key)
    }

    fn open(
        &mut self,
        key: Key,
        open: &Open<'_>,
        options: &SocketOptions,
    ) -> Option<Result<Medium, Error>> {
        self.serial.open(key, open, options)
    }

    // A close has waited for the output. After an abort the loop may end with no further poll, and
    // a pin left set would jam the line for all.
    fn detach(&mut self, key: Key, clock: &impl Clock) {
        self.serial.detach(key, clock);
        self.set_direction(Direction::Receiving);
    }

    fn condition(&mut self, key: Key) -> Condition {
        self.serial.condition(key)
    }

    fn peek(&mut self, key: Key, buffer: &mut [u8]) {
        self.serial.peek(key, buffer);
    }

    fn consume(&mut self, key: Key, count: usize) {
        self.serial.consume(key, count);
    }

    fn clear_damage(&mut self, key: Key) {
        self.serial.clear_damage(key);
    }

    fn write(&mut self, key: Key, bytes: &[u8]) {
        self.serial.write(key, bytes);
    }

    fn send(&mut self, key: Key, clock: &impl Clock) {
        self.driving(clock, |serial| serial.send(key, clock));
    }

    fn undelivered(&mut self, _: Key, clock: &impl Clock) -> Option<Instant> {
        self.release_if_sent(clock)
    }
}

impl<D, P> core::fmt::Debug for Rs485<D, P> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Rs485").field("direction", &self.direction).finish_non_exhaustive()
    }
}
