//! hyper's I/O on a stream, and its timer and executor on a runtime.

use crate::base::time::Instant;
use crate::futures::outcome::Failed;
use crate::futures::tables::Claim;
use crate::futures::{Runtime, Sleep, Stream};
use alloc::boxed::Box;
use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;
use hyper::rt;
use std::{io, time};

impl rt::Read for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        mut cursor: rt::ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        self.0.poll_read_copy(task, cursor.remaining(), |bytes| cursor.put_slice(bytes))
    }
}

impl rt::Write for Stream {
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

impl rt::Sleep for Sleep {}

impl rt::Timer for Runtime {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Self::sleep(*self, duration))
    }

    fn sleep_until(&self, deadline: time::Instant) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Self::sleep(
            *self,
            Instant::ZERO + deadline.saturating_duration_since(Instant::origin()),
        ))
    }

    fn now(&self) -> time::Instant {
        Instant::origin() + (Self::now(*self) - Instant::ZERO)
    }
}

/// hyper takes no refusal, so a future that finds no room waits for it.
impl<F: Future<Output: 'static> + 'static> rt::Executor<F> for Runtime {
    fn execute(&self, future: F) {
        let origin = core::panic::Location::caller();
        if let Err(error) = self.resolve().spawn_or_queue(origin, future, Claim::Helper, None)
            && let Ok(scheduler) = self.scheduler()
        {
            let _ = self.with_context(|cx| scheduler.report(cx, origin, Failed::of(error)));
        }
    }
}
