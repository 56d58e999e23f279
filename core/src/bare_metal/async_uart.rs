//! An async UART as a serial port: two queues, with the loop at one end and a future at the other.

use super::readiness::Readiness;
use super::serial::Serial;
use crate::reactor::keys::Ready;
use core::cell::{Cell, RefCell};
use core::convert::Infallible;
use core::future::poll_fn;
use core::pin::pin;
use core::task::{Poll, Waker};
use embedded_io::{Error as _, ErrorKind, ErrorType, ReadReady, WriteReady};
use embedded_io_async::{Read, Write};
use heapless::Deque;

/// The most bytes that one read asks of the UART.
const READ_BYTES: usize = 32;

/// Makes a [`Serial`] port of any `embedded-io-async` UART.
///
/// It holds a queue of `BYTES` each way. The future of [`run`](Self::run) moves bytes between them
/// and the UART, and goes on the loop's [`Executor`](crate::futures::Executor). That future needs
/// `BYTES` too, and some 200 more. Set the UART's speed and parity before handing it over.
///
/// ```
/// # use embedded_io_async::{Read, Write};
/// use ioratio_core::bare_metal::{AsyncUart, Driver};
/// use ioratio_core::futures::Runtime;
///
/// fn port(rx: impl Read + 'static, tx: impl Write + 'static, runtime: Runtime) -> impl Driver {
///     // Firmware takes this from a `ConstStaticCell`.
///     let uart: &'static AsyncUart<256> = Box::leak(Box::new(AsyncUart::new()));
///     assert!(runtime.spawn(uart.run(rx, tx)).is_ok());
///     uart.serial("uart0")
/// }
/// ```
///
/// An error in reading is treated as [`Serial`] treats any, in its place among the bytes. An error
/// in writing drops the queued output and closes the port, which can be opened again.
#[derive(Debug)]
pub struct AsyncUart<const BYTES: usize> {
    input: Queue<BYTES>,
    output: Queue<BYTES>,
    /// What follows the queued input. The UART is not read again until the loop has taken it.
    stop: Cell<Option<Stop>>,
    transmitter: Cell<Transmitter>,
    readiness: Readiness,
}

#[derive(Clone, Copy, Debug)]
enum Stop {
    End,
    Error(ErrorKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Transmitter {
    Flushed,
    Sending,
    /// Until the loop has been told.
    Failed,
}

impl<const BYTES: usize> AsyncUart<BYTES> {
    /// With both queues empty.
    #[expect(clippy::new_without_default, reason = "it belongs in a static, not on the stack")]
    pub const fn new() -> Self {
        Self {
            input: Queue::new(),
            output: Queue::new(),
            stop: Cell::new(None),
            transmitter: Cell::new(Transmitter::Flushed),
            readiness: Readiness::new(),
        }
    }

    /// The port that the handler opens as `name`. Make only one.
    pub fn serial(&'static self, name: &'static str) -> Serial<&'static Self> {
        Serial::new(name, self, &self.readiness).flushed_when(|uart| uart.is_flushed())
    }

    /// Whether the UART has taken all output, and its `flush` has returned.
    ///
    /// Some HALs return from `flush` while the hardware's FIFO still holds bytes. Behind an RS-485
    /// direction pin, give such a port a [`flushed_when`](Serial::flushed_when) that asks both.
    pub fn is_flushed(&self) -> bool {
        self.transmitter.get() != Transmitter::Sending
    }

    /// Serves the two halves of a UART for ever. It cancels no read or write.
    pub async fn run(&self, mut receiver: impl Read, mut transmitter: impl Write) -> Infallible {
        let mut receiving = pin!(self.receive(&mut receiver));
        let mut sending = pin!(async {
            loop {
                poll_fn(|cx| self.poll_output(cx.waker())).await;
                self.send(&mut transmitter).await;
            }
        });
        poll_fn(|cx| match receiving.as_mut().poll(cx) {
            Poll::Pending => sending.as_mut().poll(cx),
        })
        .await
    }

    /// Serves a UART that has no halves, for ever. It cancels the waiting read to send, and reads
    /// again once the output is flushed, so the UART has to keep what arrives meanwhile.
    pub async fn run_unsplit(&self, mut uart: impl Read + Write) -> Infallible {
        loop {
            {
                let mut receiving = pin!(self.receive(&mut uart));
                poll_fn(|cx| match receiving.as_mut().poll(cx) {
                    Poll::Pending => self.poll_output(cx.waker()),
                })
                .await;
            }
            self.send(&mut uart).await;
        }
    }

    async fn receive(&self, receiver: &mut impl Read) -> Infallible {
        let mut bytes = [0; READ_BYTES];
        // `Serial` cannot count these: it sees a pause after each, while this future waits to run.
        let mut errors_in_a_row = 0_u8;
        loop {
            let room = poll_fn(|cx| match (self.stop.get(), self.input.room()) {
                (None, room @ 1..) => Poll::Ready(room.min(READ_BYTES)),
                _ => self.input.wait(cx.waker()),
            })
            .await;
            let result = {
                let mut read = pin!(receiver.read(&mut bytes[..room]));
                poll_fn(|cx| {
                    let poll = read.as_mut().poll(cx);
                    errors_in_a_row = match poll {
                        Poll::Ready(Err(_)) => errors_in_a_row.saturating_add(1),
                        _ => 0,
                    };
                    poll
                })
                .await
            };
            match result {
                Ok(0) => self.stop.set(Some(Stop::End)),
                Ok(count) => _ = self.input.put(&bytes[..count]),
                Err(_) if errors_in_a_row == u8::MAX => {
                    self.stop.set(Some(Stop::Error(ErrorKind::BrokenPipe)));
                }
                Err(error) => self.stop.set(Some(Stop::Error(error.kind()))),
            }
            self.readiness.mark(Ready::READ);
        }
    }

    fn poll_output(&self, waker: &Waker) -> Poll<()> {
        if self.output.is_empty() { self.output.wait(waker) } else { Poll::Ready(()) }
    }

    /// Writes all that is queued in one call, so that a UART with no buffer leaves no gap in a frame.
    async fn send(&self, transmitter: &mut impl Write) {
        let mut bytes = [0; BYTES];
        let count = self.output.take(&mut bytes);
        self.readiness.mark(Ready::WRITE);
        let mut rest = &bytes[..count];
        // Not `write_all`, which panics if the UART takes nothing.
        while !rest.is_empty() {
            match transmitter.write(rest).await {
                Ok(count @ 1..) => rest = &rest[count..],
                Err(error) if error.kind() == ErrorKind::Interrupted => {
                    crate::futures::yield_now().await;
                }
                Ok(0) | Err(_) => return self.fail(),
            }
        }
        if self.output.is_empty() && transmitter.flush().await.is_err() {
            self.fail();
        } else if self.output.is_empty() {
            self.transmitter.set(Transmitter::Flushed);
            self.readiness.mark(Ready::WRITE);
        }
    }

    fn fail(&self) {
        self.output.bytes.borrow_mut().clear();
        self.transmitter.set(Transmitter::Failed);
        self.readiness.mark(Ready::BOTH);
    }

    fn take_failure(&self) -> Result<(), ErrorKind> {
        if self.transmitter.get() != Transmitter::Failed {
            return Ok(());
        }
        self.transmitter.set(Transmitter::Flushed);
        Err(ErrorKind::BrokenPipe)
    }
}

/// The loop's end of the queues, for [`Serial`]. A call that would have to wait gives
/// `ErrorKind::Interrupted`, since the future that could end the wait runs on the same thread.
impl<const BYTES: usize> ErrorType for &AsyncUart<BYTES> {
    type Error = ErrorKind;
}

impl<const BYTES: usize> ReadReady for &AsyncUart<BYTES> {
    fn read_ready(&mut self) -> Result<bool, ErrorKind> {
        let has_failed = self.transmitter.get() == Transmitter::Failed;
        Ok(!self.input.is_empty() || self.stop.get().is_some() || has_failed)
    }
}

impl<const BYTES: usize> embedded_io::Read for &AsyncUart<BYTES> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ErrorKind> {
        self.input.wake();
        if !self.input.is_empty() || buffer.is_empty() {
            return Ok(self.input.take(buffer));
        }
        match self.stop.take() {
            Some(Stop::End) => Ok(0),
            Some(Stop::Error(kind)) => Err(kind),
            None => self.take_failure().and(Err(ErrorKind::Interrupted)),
        }
    }
}

impl<const BYTES: usize> WriteReady for &AsyncUart<BYTES> {
    fn write_ready(&mut self) -> Result<bool, ErrorKind> {
        Ok(self.output.room() > 0)
    }
}

impl<const BYTES: usize> embedded_io::Write for &AsyncUart<BYTES> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        self.take_failure()?;
        match self.output.put(bytes) {
            0 if bytes.is_empty() => Ok(0),
            0 => Err(ErrorKind::Interrupted),
            count => {
                self.transmitter.set(Transmitter::Sending);
                self.output.wake();
                Ok(count)
            }
        }
    }

    fn flush(&mut self) -> Result<(), ErrorKind> {
        self.take_failure()?;
        if self.is_flushed() { Ok(()) } else { Err(ErrorKind::Interrupted) }
    }
}

/// Bytes, and the future that waits for the loop to take or to add some.
#[derive(Debug)]
struct Queue<const BYTES: usize> {
    bytes: RefCell<Deque<u8, BYTES>>,
    waiter: RefCell<Option<Waker>>,
}

impl<const BYTES: usize> Queue<BYTES> {
    const fn new() -> Self {
        Self { bytes: RefCell::new(Deque::new()), waiter: RefCell::new(None) }
    }

    fn is_empty(&self) -> bool {
        self.bytes.borrow().is_empty()
    }

    fn room(&self) -> usize {
        BYTES - self.bytes.borrow().len()
    }

    fn put(&self, bytes: &[u8]) -> usize {
        let mut queue = self.bytes.borrow_mut();
        bytes.iter().take_while(|&&byte| queue.push_back(byte).is_ok()).count()
    }

    fn take(&self, buffer: &mut [u8]) -> usize {
        let mut queue = self.bytes.borrow_mut();
        buffer.iter_mut().map_while(|place| queue.pop_front().map(|byte| *place = byte)).count()
    }

    fn wait<T>(&self, waker: &Waker) -> Poll<T> {
        self.waiter.replace(Some(waker.clone()));
        Poll::Pending
    }

    fn wake(&self) {
        if let Some(waker) = self.waiter.take() {
            waker.wake();
        }
    }
}
