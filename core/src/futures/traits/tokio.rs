//! The traits of `tokio::io`, which need none of tokio's runtime.

use crate::futures::{ReadHalf, Stream, WriteHalf};
use core::pin::Pin;
use core::task::{Context, Poll, ready};
use std::io;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

macro_rules! implement {
    (AsyncRead for $($type:ty),*) => {$(
        impl AsyncRead for $type {
            fn poll_read(
                self: Pin<&mut Self>,
                task: &mut Context<'_>,
                buffer: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                if buffer.initialized().len() < buffer.capacity() {
                    let most = buffer.remaining();
                    return self.0.poll_read_copy(task, most, |bytes| buffer.put_slice(bytes));
                }
                let count = ready!(self.0.poll_read(task, buffer.initialize_unfilled()))?;
                buffer.advance(count);
                Poll::Ready(Ok(()))
            }
        }
    )*};
    (AsyncWrite for $($type:ty),*) => {$(
        impl AsyncWrite for $type {
            fn poll_write(
                self: Pin<&mut Self>,
                task: &mut Context<'_>,
                bytes: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.0.poll_write(task, bytes).map_err(io::Error::from)
            }

            fn poll_flush(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.0.poll_flush(task).map_err(io::Error::from)
            }

            fn poll_shutdown(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.0.poll_close(task).map_err(io::Error::from)
            }
        }
    )*};
}

implement!(AsyncRead for Stream, ReadHalf);
implement!(AsyncWrite for Stream, WriteHalf);
