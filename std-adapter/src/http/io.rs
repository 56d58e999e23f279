//! The stream under hyper.

use super::activity::Activity;
use crate::futures::{Runtime, Stream};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::rt::TokioIo;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use tokio::io::DuplexStream;
use tokio::sync::oneshot;

/// Each way, between the loop and a task of tokio's on another thread.
const BRIDGE_BYTES: usize = 16 << 10;

/// A stream, and the end of a pipe to which the loop is to relay it.
pub(super) type Bridge = (Stream, DuplexStream);

pub(super) struct Io {
    end: End,
    activity: Arc<Activity>,
    /// Dropping it tells the connection's future that an upgraded stream is gone.
    to_loop: Option<oneshot::Sender<Bridge>>,
}

enum End {
    Own(Stream),
    Bridged(TokioIo<DuplexStream>),
}

trait Transport: Read + Write + Unpin {}

impl<T: Read + Write + Unpin> Transport for T {}

impl Io {
    pub fn new(stream: Stream, activity: Arc<Activity>) -> (Self, oneshot::Receiver<Bridge>) {
        let (to_loop, bridge) = oneshot::channel();
        (Self { end: End::Own(stream), activity, to_loop: Some(to_loop) }, bridge)
    }

    #[inline]
    fn end(&mut self) -> Pin<&mut dyn Transport> {
        if self.activity.is_upgraded.load(Relaxed) {
            self.bridge_if_away();
        }
        Pin::new(match &mut self.end {
            End::Own(stream) => stream,
            End::Bridged(pipe) => pipe,
        })
    }

    /// axum takes a WebSocket to a task of tokio's. If that has left the loop, the stream goes back.
    fn bridge_if_away(&mut self) {
        if let Some(to_loop) =
            self.to_loop.take_if(|_| Runtime::current().with_context(|_| ()).is_err())
        {
            let (near, far) = tokio::io::duplex(BRIDGE_BYTES);
            if let End::Own(stream) =
                std::mem::replace(&mut self.end, End::Bridged(TokioIo::new(near)))
            {
                let _ = to_loop.send((stream, far));
            }
        }
    }
}

impl Read for Io {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let polled = self.end().poll_read(task, cursor);
        if polled.is_ready() {
            self.activity.has_heard.store(true, Relaxed);
            self.activity.has_client_spoken_last.store(true, Relaxed);
        }
        polled
    }
}

impl Write for Io {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let polled = self.end().poll_write(task, bytes);
        self.activity.is_output_stuck.store(polled.is_pending(), Relaxed);
        self.activity.has_moved.store(true, Relaxed);
        self.activity.has_client_spoken_last.store(false, Relaxed);
        polled
    }

    /// Otherwise hyper would copy each body whole into a buffer of its own.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut total = 0;
        for slice in slices.iter().filter(|it| !it.is_empty()) {
            match self.as_mut().poll_write(task, slice) {
                Poll::Ready(Ok(count)) if count == slice.len() => total += count,
                Poll::Ready(Ok(count)) => return Poll::Ready(Ok(total + count)),
                // It will come again.
                _ if total > 0 => break,
                other => return other,
            }
        }
        Poll::Ready(Ok(total))
    }

    /// hyper flushes each response and acts on nothing but an error. The loop sends at the end of the
    /// turn anyway, so the responses to pipelined requests leave together.
    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.activity.is_upgraded.load(Relaxed) {
            self.end().poll_flush(task)
        } else {
            Poll::Ready(Ok(()))
        }
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        let polled = self.end().poll_shutdown(task);
        self.activity.is_output_stuck.store(polled.is_pending(), Relaxed);
        polled
    }
}
