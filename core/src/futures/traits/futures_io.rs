//! `futures-io`.

use crate::futures::{ReadHalf, Stream, WriteHalf};
use core::pin::Pin;
use core::task::{Context, Poll};
use futures_io::{AsyncRead, AsyncWrite};
use std::io;

macro_rules! implement {
    (AsyncRead for $($type:ty),*) => {$(
        impl AsyncRead for $type {
            fn poll_read(
                self: Pin<&mut Self>,
                task: &mut Context<'_>,
                buffer: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                self.0.poll_read(task, buffer).map_err(io::Error::from)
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

            fn poll_close(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.0.poll_close(task).map_err(io::Error::from)
            }
        }
    )*};
}

implement!(AsyncRead for Stream, ReadHalf);
implement!(AsyncWrite for Stream, WriteHalf);
