//! Async UARTs that are wired to each other in pairs, with flow control.

use super::probe::Probe;
use super::rig::Platform;
use super::runner::Runner;
use super::subject::Subject;
use embedded_io_async::{ErrorKind, ErrorType, Read, Write};
use ioratio_core::bare_metal::{AsyncUart, BareMetal, Serial};
use ioratio_core::{Capacity, Config, Context, EventLoop, Inbox, SerialPort};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;
use support::chip::{Chip, leak};

const FIFO: usize = 100;
const NAMES: [[&str; 2]; 2] = [["a", "b"], ["c", "d"]];

/// One direction of a pair.
#[derive(Default)]
struct Wire {
    bytes: VecDeque<u8>,
    waiters: Vec<Waker>,
}

/// A half of a UART. As with DMA, no call ends in its first poll, and cancelling one loses bytes.
struct Half(Rc<RefCell<Wire>>);

impl Half {
    /// Waits until `act` moves a byte.
    async fn transfer(&self, mut act: impl FnMut(&mut VecDeque<u8>) -> usize) -> usize {
        let count = poll_fn(|cx| {
            let wire = &mut *self.0.borrow_mut();
            let count = act(&mut wire.bytes);
            if count == 0 {
                wire.waiters.push(cx.waker().clone());
                return Poll::Pending;
            }
            wire.waiters.drain(..).for_each(Waker::wake);
            Poll::Ready(count)
        })
        .await;
        ioratio_core::futures::yield_now().await;
        count
    }
}

impl ErrorType for Half {
    type Error = ErrorKind;
}

impl Read for Half {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ErrorKind> {
        Ok(self.transfer(|bytes| std::io::Read::read(bytes, buffer).unwrap()).await)
    }
}

impl Write for Half {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        let add = |wire: &mut VecDeque<u8>| {
            let count = bytes.len().min(FIFO - wire.len());
            wire.extend(&bytes[..count]);
            count
        };
        Ok(self.transfer(add).await)
    }

    async fn flush(&mut self) -> Result<(), ErrorKind> {
        self.transfer(|wire| wire.is_empty().into()).await;
        Ok(())
    }
}

type Port = (Runner, Serial<&'static AsyncUart<256>>);
type Pair = (Port, Port);
type Board = BareMetal<Chip, (Pair, Pair)>;

fn pair(names: [&'static str; 2]) -> Pair {
    let wires: [Rc<RefCell<Wire>>; 2] = Default::default();
    let port = |end: usize| {
        let uart = &*leak(AsyncUart::new());
        let future = uart.run(Half(wires[end].clone()), Half(wires[1 - end].clone()));
        (Runner::new(future), uart.serial(names[end]))
    };
    (port(0), port(1))
}

struct OnUarts<S: Subject = Probe> {
    event_loop: EventLoop<S, Board, &'static Inbox<S::Task, 1>>,
    pairs_used: usize,
}

impl<S: Subject> Platform for OnUarts<S> {
    type Handler = S;

    fn build(probe: S, capacity: Capacity, config: Config) -> Self {
        let platform = BareMetal::new(Chip::default(), NAMES.map(pair).into());
        let event_loop = EventLoop::new(probe, platform, &*leak(Inbox::new()), capacity, &config);
        Self { event_loop: event_loop.unwrap(), pairs_used: 0 }
    }

    fn turn(&mut self, longest_wait: Duration) {
        self.event_loop.turn(longest_wait);
    }

    fn split(&mut self) -> (&mut S, Context<'_, S>) {
        self.event_loop.split()
    }

    fn free_address(&mut self) -> SocketAddr {
        unreachable!("a serial port has no address")
    }

    fn dead_address(&mut self) -> SocketAddr {
        self.free_address()
    }

    fn wired_ports(&mut self) -> Option<[SerialPort<'static>; 2]> {
        self.pairs_used += 1;
        Some(NAMES[self.pairs_used - 1].map(|name| SerialPort::new(name, 115_200)))
    }
}

conformance!(OnUarts, over serial ports);

mod futures {
    conformance!(super::OnUarts<crate::conformance::awaiting::Awaiting>, futures over serial ports);
}
