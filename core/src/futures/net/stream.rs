//! A stream, and its two halves.

use super::Socket;
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use crate::connection::endpoint::Endpoint;
use crate::connection::event::Request;
use crate::connection::options::Options;
use crate::futures::scheduler::Scheduler;
use crate::futures::tables::{Direction, Holds, Role};
use crate::futures::wake::Events;
use crate::futures::{Executor, Runtime, State};
use crate::handler::Context;
use crate::reactor::selector::Source;
use core::future::poll_fn;
use core::net::SocketAddr;
use core::task::{self, Poll, Waker};

/// A TCP or Unix socket, a pipe or a serial port. Dropping it closes it, after its queued output.
///
/// Input stays in the transport until it is read, so a stream that nobody reads holds no buffer and
/// costs no CPU. Output is queued and leaves at the end of the turn; [`flush`](Self::flush) and
/// [`close`](Self::close) wait for that, and say whether it did.
/// The loop's timeouts apply, and come as errors. It works only on the loop that opened it.
///
/// ```
/// # use ioratio_core::{Error, futures::Runtime};
/// async fn ask(runtime: Runtime) -> Result<[u8; 4], Error> {
///     let mut stream = runtime.connect(([127, 0, 0, 1], 7000)).await?;
///     stream.write_all(b"ping").await?;
///     let mut reply = [0; 4];
///     stream.read_exact(&mut reply).await?;
///     Ok(reply)
/// }
/// ```
#[derive(Debug)]
pub struct Stream(pub(in crate::futures) Socket);

/// The input of a [split](Stream::split) stream. Dropping it stops the reading for good.
#[derive(Debug)]
pub struct ReadHalf(pub(in crate::futures) Socket);

/// The output of a [split](Stream::split) stream. Dropping it ends the output.
#[derive(Debug)]
pub struct WriteHalf(pub(in crate::futures) Socket);

/// # Connecting
impl Runtime {
    /// Connects, with the default [`Options`].
    pub async fn connect<'e>(self, endpoint: impl Into<Endpoint<'e>>) -> Result<Stream, Error> {
        self.connect_with(endpoint, &const { Options::new() }).await
    }

    /// Connects, or opens a serial port. With TLS in the options it waits for the handshake too.
    /// Dropping the wait gives the connect up. With the loop's table full, it is [`Error::Full`].
    pub async fn connect_with<'e>(
        self,
        endpoint: impl Into<Endpoint<'e>>,
        options: &Options,
    ) -> Result<Stream, Error> {
        let endpoint = endpoint.into();
        let stream = Stream(Socket::open(self, Role::Opened, |cx| {
            Ok(cx.connect_with(endpoint, options, State(()))?)
        })?);
        stream.0.established().await?;
        Ok(stream)
    }

    /// Takes over a stream that is already open. One that is unusable fails when it is used.
    pub fn adopt(self, source: impl Source) -> Result<Stream, Error> {
        Socket::open(self, Role::Opened, |cx| Ok(cx.adopt(source, State(()))?)).map(Stream)
    }
}

impl Stream {
    pub(in crate::futures) fn new(runtime: Runtime, scheduler: &Scheduler, id: Id) -> Self {
        Self(Socket::new(runtime, scheduler, id))
    }

    /// Two halves, which different futures can use at once. It closes when both are dropped.
    pub fn split(self) -> (ReadHalf, WriteHalf) {
        let Self(mut reader) = self;
        reader.on_drop = Events::DROP_READER;
        let (cell, on_drop) = (reader.cell.clone(), Events::DROP_WRITER);
        let writer = Socket { cell, on_drop, ..reader };
        (ReadHalf(reader), WriteHalf(writer))
    }

    /// The loop's id for it, as in log lines and in the watchdog's reports.
    pub fn id(&self) -> Id {
        self.0.id
    }

    /// Lends the loop's context with this stream's id: to change its timeouts, abort it, or look at
    /// its TLS session. On a stream that has closed, the error is the cause of that.
    ///
    /// ```
    /// # use ioratio_core::{Error, Timeouts, futures::Stream};
    /// fn keep_for_ever(stream: &Stream) -> Result<(), Error> {
    ///     stream.with_context(|cx, id| cx.set_timeouts(id, &Timeouts::new()))
    /// }
    /// ```
    pub fn with_context<R>(
        &self,
        access: impl FnOnce(&mut Context<Executor>, Id) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.0.call(access)
    }

    /// Has a shutdown leave the stream open however quiet it is, for a protocol that knows better
    /// when it is idle. Await [`Runtime::shutting_down`], and end it yourself.
    pub fn outlast_shutdown(&mut self) -> Result<(), Error> {
        self.0.runtime.enter(|_, tables, cx| {
            tables.holds.of(Key::of(self.0.id)).ends_itself = true;
            cx.core.request(self.0.id, Request::StayWhenQuiet)
        })
    }

    /// Waits for the TLS handshake of a stream that was accepted; any other is ready at once.
    /// Reads and writes wait by themselves, so this is for looking at the peer's certificate first.
    #[cfg(feature = "tls")]
    pub async fn handshake(&mut self) -> Result<(), Error> {
        self.0.established().await
    }

    /// Turns a plain socket into a TLS one, as [`Context::start_tls`] does, and waits for the
    /// handshake. That goes on if the wait is dropped.
    #[cfg(feature = "tls")]
    pub async fn start_tls(&mut self, options: &Options) -> Result<(), Error> {
        self.0.call(|cx, id| cx.start_tls(id, options))?;
        self.0.established().await
    }

    /// The address that it is bound to.
    pub fn local_address(&self) -> Result<SocketAddr, Error> {
        self.0.local_address()
    }

    /// The address of its peer.
    pub fn peer_address(&self) -> Result<SocketAddr, Error> {
        self.0.call(|cx, id| cx.peer_address(id))
    }
}

impl Socket {
    async fn established(&self) -> Result<(), Error> {
        poll_fn(|task| {
            self.poll(task, Direction::Write, |_, cx| {
                Ok(cx.core.is_established(self.id)?.then_some(()))
            })
        })
        .await
    }

    async fn drain(&self) -> Result<(), Error> {
        poll_fn(|task| self.poll_flush(task)).await?;
        // With it closed there is nothing to watch, and the cause is found below.
        let _ = self.call(|cx, id| cx.watch_drain(id));
        poll_fn(|task| {
            self.poll(task, Direction::Write, |_, cx| {
                Ok((!cx.core.is_draining(self.id)?).then_some(()))
            })
        })
        .await
    }

    pub(in crate::futures) fn poll_read(
        &self,
        task: &mut task::Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<Result<usize, Error>> {
        let waker = task.waker();
        self.poll(task, Direction::Read, |tables, cx| {
            self.read(&mut tables.holds, cx, waker, buffer)
        })
    }

    /// Reads up to `most` bytes, and gives them to `put`. It is for a caller whose buffer is not
    /// initialised. hyper offers 8 KiB or more even to a read that finds nothing, and zeroing that
    /// would cost far more than copying the bytes that do come.
    #[cfg(any(feature = "hyper", feature = "tokio"))]
    #[inline]
    pub(in crate::futures) fn poll_read_copy(
        &self,
        task: &mut task::Context<'_>,
        most: usize,
        put: impl FnOnce(&[u8]),
    ) -> Poll<std::io::Result<()>> {
        const LONGEST_READ: usize = 64 * 1024;

        let waker = task.waker();
        let polled = self.poll(task, Direction::Read, |tables, cx| {
            self.runtime.if_running(|scheduler| {
                let mut scratch = scheduler.scratch.borrow_mut();
                let scratch = scratch.get_or_insert_with(|| alloc::vec![0; LONGEST_READ].into());
                let buffer = &mut scratch[..most.min(LONGEST_READ)];
                Ok(self
                    .read(&mut tables.holds, cx, waker, buffer)?
                    .map(|count| put(&buffer[..count])))
            })
        });
        polled.map_err(Into::into)
    }

    #[inline(always)]
    fn read(
        &self,
        holds: &mut Holds,
        cx: &mut Context<Executor>,
        waker: &Waker,
        buffer: &mut [u8],
    ) -> Result<Option<usize>, Error> {
        match cx.read(self.id, buffer) {
            Err(Error::WouldBlock) => Ok(None),
            // The second is for a stream of which both directions have ended.
            Ok(0) | Err(Error::Closed) => holds.of(Key::of(self.id)).end_of_input().map(Some),
            // The last read was a lending one.
            Err(Error::InvalidArgument | Error::Busy) => {
                waker.wake_by_ref();
                cx.pull(self.id).map(|()| None)
            }
            other => other.map(Some),
        }
    }

    #[inline]
    fn poll_read_with(
        &self,
        task: &mut task::Context<'_>,
        take: &mut impl FnMut(&mut Context<Executor>, &[u8]) -> Result<usize, Error>,
    ) -> Poll<Result<usize, Error>> {
        let taken = self.runtime.if_running(
            #[inline(always)]
            |scheduler| {
                let offered = scheduler.input.take(Key::of(self.id), |bytes| {
                    match scheduler.context.borrow(|cx| take(cx, bytes)).ok_or(Error::NotOnLoop)? {
                        Ok(taken) if taken > bytes.len() => Err(Error::InvalidArgument),
                        Err(Error::Untaken) => Ok(0),
                        other => other.inspect(|&taken| scheduler.input_taken.set(taken)),
                    }
                });
                offered.unwrap_or(Ok(0))
            },
        )?;
        if taken > 0 { Poll::Ready(Ok(taken)) } else { self.await_offer(task) }
    }

    #[inline]
    fn await_offer(&self, task: &mut task::Context<'_>) -> Poll<Result<usize, Error>> {
        self.poll(task, Direction::Read, |tables, cx| match cx.core.await_offer(self.id) {
            _ if cx.memory.is_empty() => Err(Error::Unsupported),
            Ok(false) => Ok(None),
            Ok(true) | Err(Error::Closed) => {
                tables.holds.of(Key::of(self.id)).end_of_input().map(Some)
            }
            Err(error) => Err(error),
        })
    }

    pub(in crate::futures) fn poll_write(
        &self,
        task: &mut task::Context<'_>,
        bytes: &[u8],
    ) -> Poll<Result<usize, Error>> {
        self.poll(task, Direction::Write, |tables, cx| {
            let count = cx.write_some(self.id, bytes)?;
            tables.holds.of(Key::of(self.id)).is_write_unfinished = count < bytes.len();
            Ok((count > 0 || bytes.is_empty()).then_some(count))
        })
    }

    pub(in crate::futures) fn poll_flush(
        &self,
        task: &mut task::Context<'_>,
    ) -> Poll<Result<(), Error>> {
        self.poll(task, Direction::Write, |_, cx| {
            Ok(cx.core.flush(self.id, &mut cx.memory)?.then_some(()))
        })
    }

    pub(in crate::futures) fn poll_close(
        &self,
        task: &mut task::Context<'_>,
    ) -> Poll<Result<(), Error>> {
        self.end_output()?;
        self.poll_flush(task)
    }

    fn end_output(&self) -> Result<(), Error> {
        match self.call(|cx, id| cx.end_output(id)) {
            Err(Error::Closed) => Ok(()),
            other => other,
        }
    }
}

macro_rules! reading {
    ($($type:ty),*) => {$(
        /// # Reading
        impl $type {
            /// Reads straight into `buffer`, and returns how many bytes: zero at the end of input.
            /// Dropping the wait loses none.
            pub async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
                poll_fn(|task| self.0.poll_read(task, buffer)).await
            }

            /// Reads without a buffer of its own. The loop lends the input to `take`, as it does to
            /// [`Handler::on_read`](crate::Handler::on_read), and `take` returns how many bytes it has
            /// taken. The wait ends once that is any, with their number, or with zero at the end of
            /// input. What `take` leaves comes again, and after a write that was short or refused, only
            /// once there is room. Input that ends behind such bytes is [`Error::Incomplete`].
            ///
            /// `take` always runs as I/O. On bare metal the storage needs `buffer_bytes` for one input
            /// limit, or else this is [`Error::Unsupported`].
            ///
            /// ```
            /// # use ioratio_core::{Error, futures::Stream};
            /// async fn echo(mut stream: Stream) -> Result<(), Error> {
            ///     let id = stream.id();
            ///     while stream.read_with(|cx, bytes| cx.write_some(id, bytes)).await? > 0 {}
            ///     Ok(())
            /// }
            /// ```
            pub fn read_with(
                &mut self,
                mut take: impl FnMut(&mut Context<Executor>, &[u8]) -> Result<usize, Error>,
            ) -> impl Future<Output = Result<usize, Error>> {
                poll_fn(move |task| self.0.poll_read_with(task, &mut take))
            }

            /// Fills `buffer`. An end of input before that is [`Error::Closed`]. Dropping the wait
            /// leaves no way to tell how much was read.
            pub async fn read_exact(&mut self, mut buffer: &mut [u8]) -> Result<(), Error> {
                while !buffer.is_empty() {
                    match self.read(buffer).await? {
                        0 => return Err(Error::Closed),
                        count => buffer = &mut buffer[count..],
                    }
                }
                Ok(())
            }
        }
    )*};
}

macro_rules! writing {
    ($($type:ty),*) => {$(
        /// # Writing
        impl $type {
            /// Writes as much as fits, waiting until that is something, and returns how much. If the
            /// wait is dropped, nothing was written.
            pub async fn write(&mut self, bytes: &[u8]) -> Result<usize, Error> {
                poll_fn(|task| self.0.poll_write(task, bytes)).await
            }

            /// Writes all of `bytes`. Dropping the wait leaves no way to tell how much was written.
            pub async fn write_all(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
                while !bytes.is_empty() {
                    bytes = &bytes[self.write(bytes).await?..];
                }
                Ok(())
            }

            /// Sends what is queued now, and waits until all of it has left the loop. The error is the
            /// stream's, if a write has failed. On bare metal, where no kernel takes the bytes over,
            /// it waits as [`drain`](Self::drain) does.
            pub async fn flush(&mut self) -> Result<(), Error> {
                poll_fn(|task| self.0.poll_flush(task)).await
            }

            /// Ends the output, and waits as [`flush`](Self::flush) does until that and the end of
            /// the stream have left the loop. What the peer still sends can be read.
            pub async fn close(&mut self) -> Result<(), Error> {
                poll_fn(|task| self.0.poll_close(task)).await
            }

            /// Waits until the queue is empty and the platform, as far as it can tell, has sent
            /// everything: on a serial port, until the last byte has left the wire.
            pub async fn drain(&mut self) -> Result<(), Error> {
                self.0.drain().await
            }

            /// Half-closes: the peer gets the queued output, then the end of the stream.
            pub fn end_output(&mut self) -> Result<(), Error> {
                self.0.end_output()
            }
        }
    )*};
}

reading!(Stream, ReadHalf);
writing!(Stream, WriteHalf);
