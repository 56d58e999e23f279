//! Running a loop for the sake of one future.

use super::Executor;
use crate::{BuildError, Builder, EventLoop};
use ioratio_core::{Error, Shutdown};
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

/// Runs `future` on a loop with the default settings. See [`EventLoop::block_on`].
#[track_caller]
pub fn block_on<F: Future<Output: 'static> + 'static>(future: F) -> Result<F::Output, Error> {
    match Builder::new().build(Executor::new()) {
        Ok(mut event_loop) => event_loop.block_on(future),
        Err(BuildError::Io(error)) => Err(error.into()),
        // The defaults can lack only memory.
        Err(BuildError::Config(_)) => Err(Error::Exhausted),
    }
}

impl EventLoop<Executor> {
    /// Runs the loop until `future` is done, and then through a graceful shutdown that waits for as
    /// long as output moves. It takes the room of two futures.
    ///
    /// The error is [`Error::Panicked`] if the future panics, and [`Error::Shutdown`] if the loop
    /// ends first or a shutdown's timeout cuts output off. If other output was lost and no future was
    /// told, the error is the cause of that.
    #[track_caller]
    pub fn block_on<F>(&mut self, future: F) -> Result<F::Output, Error>
    where
        F: Future<Output: 'static> + 'static,
    {
        // The first turn starts the executor.
        if self.turn(Duration::ZERO).is_terminated() {
            return self.run().and(Err(Error::Shutdown));
        }
        let (runtime, outcome) = (self.handler().runtime(), Rc::new(Cell::new(None)));
        let (main, place) = (runtime.spawn(future)?, outcome.clone());
        runtime.spawn(async move {
            place.set(Some(main.await));
            runtime.with_context(|cx| cx.shut_down(Shutdown::default().unless_sending()))
        })?;
        let report = self.run()?;
        // `lost_output` has what no future was told of. One that the timeout cuts off in a write is
        // told, but too late to act on it, so only the report has that.
        let is_cut = report.timed_out() && report.bytes_cut() > 0;
        let output = outcome.take().unwrap_or(Err(Error::Shutdown))?;
        self.handler().lost_output().or(is_cut.then_some(Error::Shutdown)).map_or(Ok(output), Err)
    }
}
