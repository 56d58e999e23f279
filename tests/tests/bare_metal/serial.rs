//! Byte devices.

use crate::fixture::{Loop, Seen, millis, run_for, start};
use embedded_io::{ErrorKind, ErrorType, Read, ReadReady, Write, WriteReady};
use ioratio_core::bare_metal::{Driver, Readiness, Serial};
use ioratio_core::{Error, Id, Parity, Ready, SerialPort};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;
use support::chip::{self, leak};

/// A character takes a millisecond.
const PORT: SerialPort = SerialPort::new("uart0", 10_000);

#[derive(Default)]
struct Wire {
    arriving: VecDeque<Result<u8, ErrorKind>>,
    sent: Vec<u8>,
    room: usize,
    is_flushed: bool,
    write_error: Option<ErrorKind>,
}

/// Panics where a real one would block.
#[derive(Clone, Default)]
struct Uart(Rc<RefCell<Wire>>);

impl ErrorType for Uart {
    type Error = ErrorKind;
}

impl ReadReady for Uart {
    fn read_ready(&mut self) -> Result<bool, ErrorKind> {
        Ok(!self.0.borrow().arriving.is_empty())
    }
}

impl Read for Uart {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ErrorKind> {
        buffer[0] = self.0.borrow_mut().arriving.pop_front().expect("a read would block")?;
        Ok(1)
    }
}

impl WriteReady for Uart {
    fn write_ready(&mut self) -> Result<bool, ErrorKind> {
        Ok(self.0.borrow().room > 0)
    }
}

impl Write for Uart {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        let wire = &mut *self.0.borrow_mut();
        wire.write_error.take().map_or(Ok(()), Err)?;
        let count = bytes.len().min(wire.room);
        assert!(count > 0, "a write would block");
        wire.room -= count;
        wire.sent.extend(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> Result<(), ErrorKind> {
        panic!("a flush would block");
    }
}

fn serial() -> (Serial<Uart>, Uart, &'static Readiness) {
    let (uart, readiness) = (Uart::default(), &*leak(Readiness::new()));
    uart.0.borrow_mut().room = 8;
    (Serial::new("uart0", uart.clone(), readiness), uart, readiness)
}

fn open<D: Driver>(devices: D) -> (Loop<D>, Id) {
    let (mut event_loop, _) = start(devices);
    let id = event_loop.context().connect(PORT, ()).unwrap();
    assert_eq!(run_for(&mut event_loop, millis(1)), [Seen::Connect(id)]);
    (event_loop, id)
}

#[test]
fn bytes_flow_both_ways_beside_a_network_as_interrupts_allow() {
    let (serial, uart, readiness) = serial();
    let (mut event_loop, id) = open((chip::network::<1>(), serial));
    event_loop.context().write(id, &[b"more than fits"]).unwrap();
    run_for(&mut event_loop, millis(5));
    assert_eq!(uart.0.borrow().sent, b"more tha");
    let wire = uart.0.clone();
    event_loop.platform().board().interrupts_in_sleep.push_back(Box::new(move || {
        wire.borrow_mut().room = 8;
        wire.borrow_mut().arriving.push_back(Ok(b'!'));
        readiness.mark(Ready::BOTH);
    }));
    event_loop.turn(Duration::MAX);
    assert_eq!(uart.0.borrow().sent, b"more than fits");
    assert_eq!(event_loop.handler().input, b"!");
}

#[test]
fn output_has_left_when_the_speed_says_so() {
    let (mut event_loop, id) = open(serial().0);
    event_loop.context().write(id, &[b"12345"]).unwrap();
    event_loop.context().watch_drain(id).unwrap();
    assert_eq!(run_for(&mut event_loop, Duration::from_micros(4999)), []);
    assert_eq!(run_for(&mut event_loop, Duration::from_micros(1)), [Seen::Drained]);
}

#[test]
fn output_has_left_a_character_after_the_device_is_flushed() {
    let (serial, uart, _) = serial();
    let (mut event_loop, id) = open(serial.flushed_when(|uart| uart.0.borrow().is_flushed));
    event_loop.context().write(id, &[b"1"]).unwrap();
    event_loop.context().watch_drain(id).unwrap();
    assert_eq!(run_for(&mut event_loop, millis(50)), []);
    uart.0.borrow_mut().is_flushed = true;
    assert_eq!(run_for(&mut event_loop, millis(1)), []);
    assert_eq!(run_for(&mut event_loop, millis(1)), [Seen::Drained]);
}

#[test]
fn a_device_error_closes_after_the_bytes_before_it_and_the_port_opens_again() {
    let (serial, uart, _) = serial();
    let (mut event_loop, id) = open(serial);
    uart.0.borrow_mut().arriving.extend([Ok(b'a'), Err(ErrorKind::BrokenPipe)]);
    assert_eq!(
        run_for(&mut event_loop, millis(1)),
        [Seen::Close(id, Some(Error::ConnectionReset))]
    );
    assert_eq!(event_loop.handler().input, b"a");
    let id = event_loop.context().connect(PORT, ()).unwrap();
    assert_eq!(run_for(&mut event_loop, millis(1)), [Seen::Connect(id)]);
}

#[test]
fn an_error_in_writing_closes_a_silent_port_at_once() {
    let (serial, uart, _) = serial();
    let (mut event_loop, id) = open(serial);
    uart.0.borrow_mut().write_error = Some(ErrorKind::TimedOut);
    event_loop.context().write(id, &[b"lost"]).unwrap();
    assert_eq!(run_for(&mut event_loop, millis(1)), [Seen::Close(id, Some(Error::TimedOut))]);
}

#[test]
fn a_port_that_cannot_be_opened_says_why() {
    let serial = serial().0.configured_by(|_, port| match port.parity() {
        Parity::None => Ok(()),
        _ => Err(Error::Unsupported),
    });
    let (mut event_loop, _) = start(serial);
    let fails = |event_loop: &mut Loop<_>, port, cause| {
        let id = event_loop.context().connect(port, ()).unwrap();
        assert_eq!(run_for(event_loop, millis(1)).last(), Some(&Seen::Close(id, Some(cause))));
    };
    fails(&mut event_loop, SerialPort::new("uart1", 9600), Error::NotFound);
    fails(&mut event_loop, SerialPort::new("uart0", 0), Error::InvalidArgument);
    fails(&mut event_loop, PORT.with_parity(Parity::Odd), Error::Unsupported);
    event_loop.context().connect(PORT, ()).unwrap();
    run_for(&mut event_loop, millis(1));
    fails(&mut event_loop, PORT, Error::AddressInUse);
}

#[test]
fn damaged_input_is_counted_and_reported_and_the_port_stays_open() {
    let (serial, uart, _) = serial();
    let (mut event_loop, id) = open(serial);
    let arriving = [Ok(b'a'), Err(ErrorKind::InvalidData), Err(ErrorKind::Other), Ok(b'b')];
    uart.0.borrow_mut().arriving.extend(arriving);
    let failure = Seen::Failure(Some(id), Error::DamagedInput);
    assert_eq!(run_for(&mut event_loop, millis(1)), [failure; 2]);
    assert_eq!(event_loop.handler().input, b"ab");
    assert_eq!(event_loop.platform().devices().line_errors(), 2);
    assert_eq!(event_loop.context().metrics().failures(), 2);
}

#[test]
fn a_pulled_read_returns_the_damage_and_goes_on() {
    let (serial, uart, _) = serial();
    let (mut event_loop, id) = open(serial);
    event_loop.context().pull(id).unwrap();
    uart.0.borrow_mut().arriving.extend([Err(ErrorKind::InvalidData), Ok(b'a')]);
    for expected in [Err(Error::DamagedInput), Ok(1), Err(Error::WouldBlock)] {
        assert_eq!(run_for(&mut event_loop, millis(1)), []);
        assert_eq!(event_loop.context().read(id, &mut [0; 4]), expected);
    }
}

#[test]
fn a_device_that_gives_nothing_but_errors_closes_and_a_noisy_line_does_not() {
    let (serial, uart, _) = serial();
    let (mut event_loop, id) = open(serial);
    let failure = Seen::Failure(Some(id), Error::DamagedInput);
    for _ in 0..3 {
        uart.0.borrow_mut().arriving.extend([Err(ErrorKind::Other); 200]);
        assert_eq!(run_for(&mut event_loop, millis(1)), [failure; 200]);
    }
    uart.0.borrow_mut().arriving.extend([Err(ErrorKind::Other); 1000]);
    let seen = run_for(&mut event_loop, millis(1));
    assert_eq!(seen.len(), 256);
    assert_eq!(seen.last(), Some(&Seen::Close(id, Some(Error::ConnectionReset))));
}

#[test]
fn a_host_is_told_that_work_remains_until_the_port_has_none() {
    let (serial, uart, _) = serial();
    let (mut event_loop, _) = start(serial);
    // More than one turn reads, and no interrupt follows.
    uart.0.borrow_mut().arriving.extend([Ok(b'a'); 20]);
    let id = event_loop.context().connect(PORT, ()).unwrap();
    let turns = (0..100).take_while(|_| event_loop.turn(Duration::ZERO).work_remains()).count();
    assert!(turns < 100, "it never rests");
    assert_eq!(event_loop.handler().seen, [Seen::Connect(id)]);
    assert_eq!(event_loop.handler().input, [b'a'; 20]);
}

#[test]
fn a_paced_port_goes_on_writing_with_no_interrupt() {
    let uart = Uart::default();
    uart.0.borrow_mut().room = 100;
    let (mut event_loop, id) =
        open(Serial::paced("uart0", uart.clone(), leak(Readiness::new()), 4));
    event_loop.context().write(id, &[b"0123456789"]).unwrap();
    for (wait, sent) in [(4, 4), (4, 8), (1, 10)] {
        run_for(&mut event_loop, millis(wait));
        assert_eq!(uart.0.borrow().sent.len(), sent);
    }
}
