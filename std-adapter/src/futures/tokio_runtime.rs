//! tokio's runtime beside an executor, for the crates that call it.

use super::{Executor, Runtime, Surroundings};
use ioratio_core::Error;
use tokio::runtime::{Builder, Handle};

/// Gives an [`Executor`] a tokio runtime.
pub trait WithTokio {
    /// Lets the executor's futures use crates that call `tokio::net`, `tokio::time` or
    /// `tokio::spawn`. The runtime starts and ends with the loop. Its tasks and sockets are outside
    /// the loop's bounds.
    ///
    /// Built for Unix with `--cfg tokio_unstable`, it runs on the loop's thread, and its tasks count
    /// against the ratio. Otherwise it has one thread of its own, where the loop's streams and
    /// sleeps do not work.
    ///
    /// ```
    /// use ioratio_std::Builder;
    /// use ioratio_std::futures::{Executor, WithTokio};
    ///
    /// let mut event_loop = Builder::new().build(Executor::new().with_tokio())?;
    /// let answer = event_loop.block_on(async { tokio::spawn(async { 42 }).await })??;
    /// assert_eq!(answer, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn with_tokio(self) -> Self;
}

impl WithTokio for Executor {
    fn with_tokio(self) -> Self {
        self.prepare_with(start)
    }
}

/// Ends a runtime with `self.1`. Dropping it would make the loop wait for tokio's blocking jobs.
struct Ending<T>(Option<T>, fn(T));

impl<T> Drop for Ending<T> {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(self.1);
    }
}

fn entering(handle: Handle) -> Surroundings {
    Box::new(move |code| {
        let _entered = handle.enter();
        code();
    })
}

#[cfg(not(all(tokio_unstable, posix)))]
fn start(runtime: Runtime) -> Result<Surroundings, Error> {
    let tokio = Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("ioratio-tokio")
        .enable_all()
        .build()?;
    let handle = tokio.handle().clone();
    let tokio = Ending(Some(tokio), tokio::runtime::Runtime::shutdown_background);
    runtime.spawn(async move {
        let _until_the_loop_ends = tokio;
        std::future::pending::<()>().await;
    })?;
    Ok(entering(handle))
}

#[cfg(all(tokio_unstable, posix))]
fn start(runtime: Runtime) -> Result<Surroundings, Error> {
    use std::time::Duration;
    use tokio::runtime::event_loop::EventLoop;

    /// The loop checks its budget between two ticks, and each tick costs a system call.
    const TASKS_A_TICK: usize = 4;

    async fn drive(
        runtime: Runtime,
        mut tokio: Ending<EventLoop>,
        events: crate::Source,
    ) -> Result<(), Error> {
        let (tokio, events) = (tokio.0.as_mut().ok_or(Error::Closed)?, runtime.watch(events)?);
        loop {
            tokio.tick(TASKS_A_TICK);
            match tokio.next_sleep() {
                Some(Duration::ZERO) => super::yield_now().await,
                Some(time) => runtime.timeout(time, events.readable()).await.unwrap_or(Ok(()))?,
                None => events.readable().await?,
            }
        }
    }

    let tokio = Builder::new_current_thread().enable_all().build_event_loop()?;
    let descriptor = tokio.event_fd().ok_or(Error::Unsupported)?;
    #[allow(unsafe_code)]
    // SAFETY: the runtime keeps it open, and outlives this statement.
    let events = crate::Source::watch(&unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor) })?;
    let handle = tokio.handle().clone();
    runtime.spawn(drive(runtime, Ending(Some(tokio), EventLoop::shutdown_background), events))?;
    Ok(entering(handle))
}
