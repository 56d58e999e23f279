//! The way from a future to its loop.

use super::scheduler::Scheduler;
use super::tables::{FutureIndex, Tables};
use super::wake::{Events, Owner};
use super::{Executor, JoinHandle};
use crate::base::error::{Error, Refused};
use crate::handler::Context;
use core::fmt;
use core::panic::Location;

/// Everything that a future can do on its loop: spawn, sleep, and open sockets.
///
/// [`spawn`](Self::spawn) works anywhere on the loop's thread, so a callback handler can keep a
/// runtime too. The rest work inside the executor's own futures, and elsewhere fail with
/// [`Error::NotOnLoop`]. Without std a runtime is not `Send`, which keeps it from interrupts.
#[derive(Clone, Copy)]
pub struct Runtime(
    #[cfg(feature = "std")] pub(super) super::thread::Key,
    #[cfg(not(feature = "std"))] pub(super) &'static Scheduler,
);

impl Runtime {
    /// The runtime of whichever executor is polling when it is used.
    #[cfg(feature = "std")]
    pub const fn current() -> Self {
        Self(super::thread::Key::CURRENT)
    }

    /// Starts a future. Its first poll is a task. Dropping the handle leaves it running.
    ///
    /// The future is handed back with [`Error::Full`] if the executor holds as many as it can,
    /// [`Error::TooLarge`] if it is larger than a whole [`FutureStorage`](super::FutureStorage),
    /// and [`Error::Closed`] at the loop's end. An executor that allocates is there only from its
    /// `on_start` to its end; before and after, that is [`Error::NotOnLoop`].
    #[track_caller]
    pub fn spawn<F>(self, future: F) -> Result<JoinHandle<F::Output>, Refused<F>>
    where
        F: Future<Output: 'static> + 'static,
    {
        self.spawn_from(Location::caller(), future)
    }

    /// Lends the loop's context: to read the metrics, change a stream's timeouts, submit to another
    /// part or shut down. Inside `access`, only [`spawn`](Self::spawn) works.
    ///
    /// ```
    /// # use ioratio_core::{Error, Shutdown, futures::Runtime};
    /// async fn stop(runtime: Runtime) -> Result<(), Error> {
    ///     runtime.with_context(|cx| cx.shut_down(Shutdown::default()))
    /// }
    /// ```
    pub fn with_context<R>(
        self,
        access: impl FnOnce(&mut Context<Executor>) -> R,
    ) -> Result<R, Error> {
        self.if_running(|scheduler| scheduler.context.borrow(access).ok_or(Error::NotOnLoop))
    }

    pub(super) fn spawn_from<F: Future<Output: 'static> + 'static>(
        self,
        origin: &'static Location<'static>,
        future: F,
    ) -> Result<JoinHandle<F::Output>, Refused<F>> {
        let scheduler = match self.scheduler() {
            Ok(scheduler) if scheduler.has_ended() => Err(Error::Closed),
            other => other,
        };
        let scheduler = match scheduler {
            Ok(scheduler) => scheduler,
            Err(reason) => return Err(Refused::new(future, reason)),
        };
        let index = match scheduler.tables.try_borrow_mut() {
            Ok(mut tables) => tables.futures.insert(&scheduler.memory, future, origin)?,
            Err(_) => return Err(Refused::new(future, Error::Busy)),
        };
        scheduler.ensure_callback();
        Ok(JoinHandle::new(self.resolve(), index, scheduler.cells.share(Owner::Future(index))))
    }

    /// Applies `events` at once if this is called from one of the executor's own futures, since the
    /// callback that polls it will see to the rest. Returns whether it did.
    #[inline(always)]
    pub(super) fn deliver(self, index: FutureIndex, events: Events) -> bool {
        self.if_running(
            #[inline(always)]
            |scheduler| Ok(scheduler.deliver(index, events)),
        ) == Ok(true)
    }

    /// Lends the scheduler, its tables and the context together.
    #[inline(always)]
    pub(super) fn enter<R>(
        self,
        access: impl FnOnce(&Scheduler, &mut Tables, &mut Context<Executor>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.if_running(
            #[inline(always)]
            |scheduler| {
                let mut tables = scheduler.tables.try_borrow_mut().map_err(|_| Error::Busy)?;
                let result = scheduler.context.borrow(
                    #[inline(always)]
                    |cx| access(scheduler, &mut tables, cx),
                );
                result.unwrap_or(Err(Error::NotOnLoop))
            },
        )
    }

    /// Makes its executor the running one, for the length of a callback.
    #[inline(always)]
    pub(super) fn run<R>(
        self,
        callback: impl FnOnce(&Scheduler) -> Result<R, Error>,
    ) -> Result<R, Error> {
        #[cfg(feature = "std")]
        return self.0.run(callback).unwrap_or(Err(Error::NotOnLoop));
        #[cfg(not(feature = "std"))]
        callback(self.0)
    }

    /// Lends the scheduler. With std that works only inside one of its callbacks.
    #[inline(always)]
    pub(super) fn if_running<R>(
        self,
        access: impl FnOnce(&Scheduler) -> Result<R, Error>,
    ) -> Result<R, Error> {
        #[cfg(feature = "std")]
        return self.0.with_running(access).unwrap_or(Err(Error::NotOnLoop));
        #[cfg(not(feature = "std"))]
        access(self.0)
    }

    #[cfg(feature = "std")]
    #[inline]
    pub(super) fn scheduler(self) -> Result<alloc::rc::Rc<Scheduler>, Error> {
        self.0.find().ok_or(Error::NotOnLoop)
    }

    #[cfg(not(feature = "std"))]
    #[inline]
    pub(super) fn scheduler(self) -> Result<impl core::ops::Deref<Target = Scheduler>, Error> {
        Ok(self.0)
    }

    /// The same runtime, for a handle that must stay with the executor that made it.
    #[inline]
    pub(super) fn resolve(self) -> Self {
        #[cfg(feature = "std")]
        return Self(self.0.resolve());
        #[cfg(not(feature = "std"))]
        self
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").finish_non_exhaustive()
    }
}
