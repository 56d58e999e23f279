//! Waiting for another future, and letting the others run.

use super::Runtime;
use super::tables::FutureIndex;
use super::wake::{Events, Shared, WakeCell};
use crate::base::error::Error;
use core::fmt;
use core::future::poll_fn;
use core::marker::PhantomData;
use core::pin::Pin;
use core::task::{self, Poll, ready};

/// Awaits the output of a [spawned](Runtime::spawn) future, from another future of the same
/// executor. If that one panics, the output is [`Error::Panicked`].
///
/// A future that has finished keeps its room until this is awaited or dropped.
///
/// ```
/// # use ioratio_core::{Error, futures::Runtime};
/// async fn add(runtime: Runtime) -> Result<u32, Error> {
///     let (first, second) = (runtime.spawn(async { 40 })?, runtime.spawn(async { 2 })?);
///     Ok(first.await? + second.await?)
/// }
/// ```
pub struct JoinHandle<T> {
    runtime: Runtime,
    /// Absent once the slot is no longer this future's.
    slot: Option<(FutureIndex, Shared<WakeCell>)>,
    /// The output stays with the executor, and is taken only on its thread.
    output: PhantomData<fn() -> T>,
}

impl<T> JoinHandle<T> {
    pub(super) fn new(runtime: Runtime, index: FutureIndex, cell: Shared<WakeCell>) -> Self {
        Self { runtime, slot: Some((index, cell)), output: PhantomData }
    }

    /// Has a task drop the future, with no further poll. Its streams deliver what was written,
    /// and then reset their peers, unless their output had been ended.
    pub fn cancel(mut self) {
        self.give_up(Events::CANCEL);
    }

    #[inline]
    fn give_up(&mut self, event: Events) {
        if let Some((index, cell)) = self.slot.take()
            && !self.runtime.deliver(index, event)
        {
            cell.signal(event);
        }
    }
}

impl<T: 'static> Future for JoinHandle<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        let index = self.slot.as_ref().ok_or(Error::Closed)?.0;
        let outcome = ready!(self.runtime.enter(|scheduler, tables, _| {
            Ok(tables.futures.join(&scheduler.memory, index, scheduler.waiter(task.waker())?))
        })?);
        self.slot = None;
        Poll::Ready(outcome)
    }
}

impl<T> Drop for JoinHandle<T> {
    fn drop(&mut self) {
        self.give_up(Events::DETACH);
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").finish_non_exhaustive()
    }
}

/// Lets the other futures and the loop's I/O have their turn. What follows is a task, so a future
/// that its socket woke can move long work out of I/O's share with this.
pub async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|task| {
        if core::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
