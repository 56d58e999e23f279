//! An async UART whose future runs on the loop's executor. The conformance suite has more cases.

use crate::fixture::{Recorder, Seen, millis};
use embedded_io_async::{ErrorKind, ErrorType, Read, Write};
use ioratio_core::bare_metal::{AsyncUart, BareMetal, Rs485};
use ioratio_core::futures::{Executor, FutureStorage};
use ioratio_core::{Config, Error, EventLoop, Flag, Handler, Id, Inbox, SerialPort, Storage};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use support::chip::{Chip, leak};

/// A character takes a millisecond.
const PORT: SerialPort = SerialPort::new("uart0", 10_000);

#[derive(Default)]
struct Wire {
    arriving: VecDeque<Result<u8, ErrorKind>>,
    /// What each call wrote.
    writes: Vec<Vec<u8>>,
    write_results: VecDeque<Result<usize, ErrorKind>>,
    is_busy: bool,
    is_driven: bool,
    waiter: Option<Waker>,
}

#[derive(Clone, Default)]
struct Uart(Rc<RefCell<Wire>>);

impl Uart {
    async fn until<T>(&self, mut found: impl FnMut(&mut Wire) -> Option<T>) -> T {
        poll_fn(|cx| {
            let wire = &mut *self.0.borrow_mut();
            wire.waiter = Some(cx.waker().clone());
            found(wire).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    fn interrupt(&self, change: impl FnOnce(&mut Wire)) {
        change(&mut self.0.borrow_mut());
        self.0.borrow_mut().waiter.take().into_iter().for_each(Waker::wake);
    }
}

impl ErrorType for Uart {
    type Error = ErrorKind;
}

impl Read for Uart {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ErrorKind> {
        buffer[0] = self.until(|wire| wire.arriving.pop_front()).await?;
        Ok(1)
    }
}

impl Write for Uart {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        let wire = &mut *self.0.borrow_mut();
        assert!(wire.is_driven, "written with the transmitter off");
        let count = wire.write_results.pop_front().unwrap_or(Ok(bytes.len()))?;
        wire.writes.push(bytes[..count].to_vec());
        Ok(count)
    }

    async fn flush(&mut self) -> Result<(), ErrorKind> {
        self.until(|wire| (!wire.is_busy).then_some(())).await;
        Ok(())
    }
}

type Parts = (Executor, Recorder);
type InboxRef = &'static Inbox<<Parts as Handler>::Task, 1>;
type Port = Rs485<&'static AsyncUart<64>, Box<dyn FnMut(bool)>>;

thread_local!(static INBOX: Cell<Option<InboxRef>> = const { Cell::new(None) });

struct Rig {
    event_loop: EventLoop<Parts, BareMetal<Chip, Port>, InboxRef>,
    uart: Uart,
}

impl Rig {
    /// One for a UART with halves, and then one for a UART with none.
    fn each() -> impl Iterator<Item = (Self, Id)> {
        [true, false].into_iter().map(|has_halves| {
            let (uart, queues) = (Uart::default(), &*leak(AsyncUart::new()));
            let inbox = &*leak(Inbox::new());
            INBOX.set(Some(inbox));
            let wake = || INBOX.get().unwrap().raise(Flag::new(0).unwrap());
            let executor = Executor::with_storage(leak(FutureStorage::<1, 512>::new()), wake);
            let runtime = executor.runtime();
            assert!(match has_halves {
                true => runtime.spawn(queues.run(uart.clone(), uart.clone())).is_ok(),
                false => runtime.spawn(queues.run_unsplit(uart.clone())).is_ok(),
            });
            let wire = uart.0.clone();
            let pin: Box<dyn FnMut(bool)> = Box::new(move |on| wire.borrow_mut().is_driven = on);
            let platform = BareMetal::new(Chip::default(), Rs485::new(queues.serial("uart0"), pin));
            let storage =
                leak(<Storage![(Executor, Recorder), tasks: 2, timers: 2, connections: 2, buffer_bytes: 4096]>::new());
            let parts = (executor, Recorder::default());
            let event_loop = EventLoop::new(parts, platform, inbox, storage, &Config::new());
            let mut rig = Self { event_loop: event_loop.unwrap(), uart };
            let id = rig.open();
            (rig, id)
        })
    }

    fn open(&mut self) -> Id {
        let id = self.event_loop.context().part::<1, _>(|cx| cx.connect(PORT, ())).unwrap();
        assert_eq!(self.run(), [Seen::Connect(id)]);
        id
    }

    fn write(&mut self, id: Id, bytes: &[u8]) {
        self.event_loop.context().part::<1, _>(|cx| cx.write(id, &[bytes])).unwrap();
    }

    /// Runs for 20 ms. The chip's time stands still while the loop spins.
    fn run(&mut self) -> Vec<Seen> {
        let end = self.event_loop.context().now() + millis(20);
        let rests = (0..2000).any(|_| {
            let left = end - self.event_loop.context().now();
            self.event_loop.turn(left);
            self.event_loop.context().now() >= end
        });
        assert!(rests, "the loop spins");
        let mut seen = std::mem::take(&mut self.event_loop.split().0.1.seen);
        seen.retain(|it| !matches!(it, Seen::Flag(_)));
        seen
    }
}

#[test]
fn a_frame_goes_out_in_one_write_and_the_line_is_held_until_it_is_flushed() {
    for (mut rig, id) in Rig::each() {
        rig.uart.interrupt(|wire| wire.is_busy = true);
        rig.write(id, &[7; 60]);
        rig.event_loop.context().part::<1, _>(|cx| cx.watch_drain(id)).unwrap();
        assert_eq!(rig.run(), []);
        assert_eq!(rig.uart.0.borrow().writes, [[7; 60]]);
        assert!(rig.uart.0.borrow().is_driven);
        rig.uart.interrupt(|wire| wire.is_busy = false);
        assert_eq!(rig.run(), [Seen::Drained]);
        assert!(!rig.uart.0.borrow().is_driven);

        rig.uart.interrupt(|wire| wire.arriving.extend([Ok(8); 200]));
        rig.run();
        assert_eq!(rig.event_loop.handler().1.input, [8; 200]);
    }
}

#[test]
fn damage_is_reported_and_a_broken_uart_closes_the_port_after_its_bytes() {
    for (mut rig, id) in Rig::each() {
        let arriving = [Ok(b'a'), Err(ErrorKind::Other), Ok(b'b'), Err(ErrorKind::BrokenPipe)];
        rig.uart.interrupt(|wire| wire.arriving.extend(arriving));
        let closed = Seen::Close(id, Some(Error::ConnectionReset));
        assert_eq!(rig.run(), [Seen::Failure(Some(id), Error::DamagedInput), closed]);
        assert_eq!(rig.event_loop.handler().1.input, b"ab");
    }
}

#[test]
fn a_uart_that_gives_nothing_but_errors_closes_the_port_and_a_noisy_line_does_not() {
    for (mut rig, id) in Rig::each() {
        for _ in 0..3 {
            rig.uart.interrupt(|wire| wire.arriving.extend([Err(ErrorKind::Other); 200]));
            assert_eq!(rig.run(), [Seen::Failure(Some(id), Error::DamagedInput); 200]);
        }
        rig.uart.interrupt(|wire| wire.arriving.extend([Err(ErrorKind::Other); 1000]));
        assert_eq!(rig.run().last(), Some(&Seen::Close(id, Some(Error::ConnectionReset))));
    }
}

#[test]
fn a_write_that_fails_closes_the_port_which_opens_again() {
    for (mut rig, mut id) in Rig::each() {
        for result in [Err(ErrorKind::Other), Ok(0)] {
            rig.uart.interrupt(|wire| wire.write_results.push_back(result));
            rig.write(id, b"lost");
            assert_eq!(rig.run(), [Seen::Close(id, Some(Error::ConnectionReset))]);
            id = rig.open();
        }
        rig.uart.interrupt(|wire| wire.write_results.extend([Ok(1), Err(ErrorKind::Interrupted)]));
        rig.write(id, b"sent");
        assert_eq!(rig.run(), []);
        assert_eq!(rig.uart.0.borrow().writes.concat(), b"sent");
    }
}
