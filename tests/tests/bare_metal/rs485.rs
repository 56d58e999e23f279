//! The direction pin of a half-duplex line, against a UART that sends in simulated time.

use crate::fixture::{Loop, Seen, millis, run_for, start};
use embedded_io::{ErrorKind, ErrorType, Read, ReadReady, Write, WriteReady};
use ioratio_core::bare_metal::{Driver, Readiness, Rs485, Serial};
use ioratio_core::{Id, Instant, Ready, SerialPort, Shutdown};
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;
use support::chip::leak;

/// A character should take a millisecond.
const PORT: SerialPort = SerialPort::new("bus", 10_000);
const STEP: Duration = Duration::from_micros(10);
/// Less than two bits.
const PROMPTLY: Duration = Duration::from_micros(200);
const FIFO: u32 = 16;

struct Line {
    now: Instant,
    /// What a character really takes.
    character: Duration,
    last_bit_at: Instant,
    sent: usize,
    short_writes: usize,
    pin: Vec<(bool, Instant)>,
}

impl Line {
    fn characters_left(&self) -> u32 {
        (self.last_bit_at - self.now).as_nanos().div_ceil(self.character.as_nanos()) as u32
    }

    fn is_driven(&self) -> bool {
        self.pin.last().unwrap().0
    }
}

#[derive(Clone)]
struct Uart(Rc<RefCell<Line>>);

impl ErrorType for Uart {
    type Error = ErrorKind;
}

impl ReadReady for Uart {
    fn read_ready(&mut self) -> Result<bool, ErrorKind> {
        Ok(false)
    }
}

impl Read for Uart {
    fn read(&mut self, _: &mut [u8]) -> Result<usize, ErrorKind> {
        panic!("a read would block");
    }
}

impl WriteReady for Uart {
    fn write_ready(&mut self) -> Result<bool, ErrorKind> {
        Ok(self.0.borrow().characters_left() < FIFO)
    }
}

impl Write for Uart {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        let line = &mut *self.0.borrow_mut();
        assert!(line.is_driven(), "written with the transmitter off");
        let count = (bytes.len() as u32).min(FIFO - line.characters_left());
        line.short_writes += usize::from((count as usize) < bytes.len());
        line.last_bit_at = line.last_bit_at.max(line.now) + line.character * count;
        line.sent += count as usize;
        Ok(count as usize)
    }

    fn flush(&mut self) -> Result<(), ErrorKind> {
        panic!("a flush would block");
    }
}

struct Bus<D: Driver> {
    event_loop: Loop<D>,
    id: Id,
    line: Rc<RefCell<Line>>,
    readiness: &'static Readiness,
}

fn open(character: Duration, knows_when_flushed: bool) -> Bus<impl Driver> {
    open_with(Serial::new, character, knows_when_flushed)
}

fn paced(name: &'static str, uart: Uart, readiness: &'static Readiness) -> Serial<Uart> {
    Serial::paced(name, uart, readiness, FIFO as usize)
}

fn open_with(
    make: fn(&'static str, Uart, &'static Readiness) -> Serial<Uart>,
    character: Duration,
    knows_when_flushed: bool,
) -> Bus<impl Driver> {
    let now = Instant::ZERO;
    let line = Line { now, character, last_bit_at: now, sent: 0, short_writes: 0, pin: vec![] };
    let (line, readiness) = (Rc::new(RefCell::new(line)), &*leak(Readiness::new()));
    let mut serial = make("bus", Uart(line.clone()), readiness);
    if knows_when_flushed {
        serial = serial.flushed_when(|uart| uart.0.borrow().characters_left() <= 1);
    }
    let pin = line.clone();
    let (mut event_loop, _) = start(Rs485::new(serial, move |is_sending| {
        let line = &mut *pin.borrow_mut();
        line.pin.push((is_sending, line.now));
    }));
    let id = event_loop.context().connect(PORT, ()).unwrap();
    let mut bus = Bus { event_loop, id, line, readiness };
    assert_eq!(bus.run_for(millis(1)), [Seen::Connect(id)]);
    assert_eq!(bus.line.borrow_mut().pin.drain(..).collect::<Vec<_>>(), [(false, Instant::ZERO)]);
    bus
}

impl<D: Driver> Bus<D> {
    /// The UART interrupts whenever it begins or ends a character.
    fn run_for(&mut self, time: Duration) -> Vec<Seen> {
        let end = self.event_loop.context().now() + time;
        let mut seen = Vec::new();
        while self.line.borrow().now < end && !self.event_loop.turn(Duration::ZERO).is_terminated()
        {
            let line = &mut *self.line.borrow_mut();
            let before = line.characters_left();
            line.now = line.now + STEP;
            self.event_loop.platform().board().now = line.now;
            if line.characters_left() != before {
                self.readiness.mark(Ready::WRITE);
            }
            let news = std::mem::take(&mut self.event_loop.split().0.seen);
            assert!(!(news.contains(&Seen::Drained) && line.is_driven()));
            seen.extend(news);
        }
        seen
    }

    /// Checks that the pin was set once, and released no sooner than the last bit and not much later.
    #[track_caller]
    fn assert_one_frame(&self, len: usize) {
        let line = &mut *self.line.borrow_mut();
        let [(true, _), (false, released_at)] = line.pin[..] else { panic!("{:?}", line.pin) };
        assert_eq!(std::mem::take(&mut line.sent), len);
        assert!(released_at >= line.last_bit_at, "the last character was cut off");
        assert!(released_at - line.last_bit_at < PROMPTLY);
        line.pin.clear();
    }
}

#[test]
fn the_pin_is_released_when_the_last_bit_has_left_and_before_the_drain() {
    for knows_when_flushed in [false, true] {
        let mut bus = open(millis(1), knows_when_flushed);
        for len in [1, 8, 100] {
            bus.event_loop.context().write(bus.id, &[&vec![7; len]]).unwrap();
            bus.event_loop.context().watch_drain(bus.id).unwrap();
            assert_eq!(bus.run_for(millis(110)), [Seen::Drained]);
            bus.assert_one_frame(len);
        }
    }
}

#[test]
fn a_uart_that_is_fast_holds_the_line_no_longer_than_it_needs() {
    let mut bus = open(Duration::from_micros(990), true);
    bus.event_loop.context().write(bus.id, &[&[7; 100]]).unwrap();
    bus.run_for(millis(110));
    bus.assert_one_frame(100);
}

#[test]
fn a_uart_that_is_slow_is_not_cut_off() {
    let mut bus = open(Duration::from_micros(1020), true);
    bus.event_loop.context().write(bus.id, &[&[7; 100]]).unwrap();
    bus.run_for(millis(110));
    bus.assert_one_frame(100);
}

#[test]
fn a_sleeping_loop_wakes_to_release_the_pin() {
    let mut bus = open(millis(1), false);
    bus.event_loop.context().write(bus.id, &[b"12345"]).unwrap();
    run_for(&mut bus.event_loop, Duration::from_micros(1));
    assert!(bus.line.borrow().is_driven());
    bus.event_loop.turn(Duration::MAX);
    assert!(!bus.line.borrow().is_driven());
    assert!(bus.event_loop.context().now() - bus.line.borrow().last_bit_at < PROMPTLY);
}

#[test]
fn a_close_sends_the_frame_whole() {
    let mut bus = open(millis(1), true);
    bus.event_loop.context().write(bus.id, &[&[7; 40]]).unwrap();
    bus.event_loop.context().close(bus.id).unwrap();
    assert_eq!(bus.run_for(millis(50)), [Seen::Close(bus.id, None)]);
    bus.assert_one_frame(40);
}

#[test]
fn a_loop_that_ends_in_a_frame_leaves_the_line_free() {
    let mut bus = open(millis(1), true);
    bus.event_loop.context().write(bus.id, &[&[7; 8]]).unwrap();
    bus.run_for(millis(2));
    assert!(bus.line.borrow().is_driven());
    bus.event_loop.context().shut_down(Shutdown::NOW);
    bus.run_for(millis(1));
    assert!(bus.event_loop.turn(Duration::ZERO).is_terminated());
    assert!(!bus.line.borrow().is_driven());
}

#[test]
fn a_paced_uart_is_never_given_more_than_it_has_room_for() {
    for (micros, knows_when_flushed) in [(990, false), (1015, false), (1050, true)] {
        let mut bus = open_with(paced, Duration::from_micros(micros), knows_when_flushed);
        for _ in 0..2 {
            bus.event_loop.context().write(bus.id, &[&[7; 500]]).unwrap();
            bus.run_for(millis(550));
        }
        let line = bus.line.borrow();
        assert_eq!((line.sent, line.short_writes, line.is_driven()), (1000, 0, false));
    }
}

#[test]
fn frames_that_fit_a_paced_uart_have_no_gap() {
    let mut bus = open_with(paced, millis(1), false);
    for _ in 0..3 {
        for _ in 0..2 {
            bus.event_loop.context().write(bus.id, &[&[7; 8]]).unwrap();
            bus.run_for(millis(1));
        }
        bus.run_for(millis(15));
        bus.assert_one_frame(16);
    }
}
