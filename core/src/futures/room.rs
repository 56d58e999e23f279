//! Waiting for room in the table of futures.

use super::raw::Stage;
use super::scheduler::Scheduler;
use super::tables::{Claim, Tables};
use super::time::NestedEntry;
use super::{Executor, JoinHandle, Runtime};
use crate::base::error::{Error, Refused};
use crate::handler::Context;
use core::alloc::Layout;
use core::cell::Cell;
use core::future::poll_fn;
use core::panic::Location;
use core::task::{self, Poll};
#[cfg(feature = "std")]
use {
    super::outcome::Failed,
    crate::base::id::Id,
    alloc::{boxed::Box, collections::VecDeque},
    core::cell::RefCell,
};

#[derive(Default)]
pub(super) struct Room {
    /// A listener has a client that its future may not take yet.
    pub holds_client_back: Cell<bool>,
    /// What the loop's metrics count of this executor: its futures, and its capacity.
    counted: Cell<(u32, u32)>,
    /// Futures whose spawner can neither wait nor take a refusal, by [`Claim`]. The loop's
    /// connections bound them.
    #[cfg(feature = "std")]
    backlog: RefCell<[VecDeque<Waiting>; 3]>,
}

#[cfg(feature = "std")]
struct Waiting {
    spawn: Box<dyn FnOnce() -> Result<(), Error>>,
    origin: &'static Location<'static>,
    /// It is paused until its client has a future.
    listener: Option<Id>,
}

/// # Waiting for room
impl Runtime {
    /// Like [`spawn`](Self::spawn), but waits while the executor is full.
    ///
    /// ```
    /// # use ioratio_core::{Error, futures::Runtime};
    /// async fn many(runtime: Runtime) -> Result<(), Error> {
    ///     for _ in 0..100_000 {
    ///         runtime.spawn_when_room(async {}).await?;
    ///     }
    ///     Ok(())
    /// }
    /// ```
    #[track_caller]
    pub fn spawn_when_room<F>(
        self,
        future: F,
    ) -> impl Future<Output = Result<JoinHandle<F::Output>, Refused<F>>>
    where
        F: Future<Output: 'static> + 'static,
    {
        let (origin, mut future, mut entry) =
            (Location::caller(), Some(future), NestedEntry::new(self));
        poll_fn(move |task| {
            let Some(own) = future.take() else { return Poll::Pending };
            match self.spawn_from(origin, own) {
                Err(refused)
                    if refused.reason() == Error::Full
                        && self.join_line(task, &mut entry).is_ok() =>
                {
                    future = Some(refused.into_inner());
                    Poll::Pending
                }
                outcome => Poll::Ready(outcome),
            }
        })
    }

    /// Waits until an `F` can be spawned.
    pub(super) async fn room_for<F: Future>(self) -> Result<(), Error> {
        let mut entry = NestedEntry::new(self);
        poll_fn(|task| {
            let has_room = self.enter(|scheduler, tables, _| {
                Ok(tables.futures.vacant() > 0
                    && scheduler.memory.has_room(Layout::new::<Stage<F>>()))
            })?;
            if has_room {
                return Poll::Ready(Ok(()));
            }
            self.join_line(task, &mut entry)?;
            Poll::Pending
        })
        .await
    }

    fn join_line(self, task: &task::Context<'_>, entry: &mut NestedEntry) -> Result<(), Error> {
        self.enter(|scheduler, Tables { spawners, sleeps, .. }, _| {
            entry.join(scheduler, spawners, sleeps, scheduler.waiter(task.waker())?);
            Ok(())
        })
    }

    /// For a server that cannot await its spawns: spawns the future of a request now, or queues it
    /// while futures are short. The caller must bound how many requests there can be.
    #[cfg(feature = "std")]
    #[track_caller]
    pub fn spawn_request<F>(self, future: F) -> Result<(), Error>
    where
        F: Future<Output: 'static> + 'static,
    {
        self.resolve().spawn_or_queue(Location::caller(), future, Claim::Request, None)
    }

    /// Spawns `future` now, or once there is room. `listener` has accepted the client that it serves.
    #[cfg(feature = "std")]
    pub(super) fn spawn_or_queue<F: Future<Output: 'static> + 'static>(
        self,
        origin: &'static Location<'static>,
        future: F,
        claim: Claim,
        listener: Option<Id>,
    ) -> Result<(), Error> {
        let scheduler = self.scheduler()?;
        let is_first = scheduler.room.backlog.borrow()[claim as usize].is_empty();
        let spawn = move || Ok(self.spawn_from(origin, future).map(drop)?);
        if scheduler.has_ended() || (is_first && scheduler.admits(claim)) {
            return spawn();
        }
        if let Some(listener) = listener {
            self.with_context(|cx| _ = cx.pause(listener))?;
        }
        let waiting = Waiting { spawn: Box::new(spawn), origin, listener };
        scheduler.room.backlog.borrow_mut()[claim as usize].push_back(waiting);
        Ok(())
    }
}

impl Scheduler {
    /// Futures have come or gone. Gives what room there is to those who wait for it.
    #[inline(never)]
    pub fn review_room(&self, cx: &mut Context<Executor>) {
        self.tables.borrow_mut().futures.has_changed = false;
        #[cfg(feature = "std")]
        self.admit_backlog(cx);
        let Tables { futures, holds, sleeps, spawners, .. } = &mut *self.tables.borrow_mut();
        if core::mem::take(&mut futures.has_freed) {
            spawners.open(sleeps);
        }
        // One that is woken may no longer want the room, so the next callback looks again.
        let vacant = futures.vacant();
        futures.has_changed |= spawners.wake(futures, vacant) && vacant > 0;
        if self.room.holds_client_back.get() && futures.has_room(Claim::Client, &self.memory) {
            self.room.holds_client_back.set(false);
            holds.wake_listeners(futures);
        }
        let (live, capacity) = (futures.live() as u32, futures.capacity() as u32);
        let (counted, metrics) =
            (self.room.counted.replace((live, capacity)), &mut cx.core.control.metrics);
        metrics.futures = metrics.futures + live - counted.0;
        metrics.future_capacity += capacity - counted.1;
    }

    #[cfg(feature = "std")]
    fn admits(&self, claim: Claim) -> bool {
        self.tables.try_borrow_mut().is_ok_and(|mut it| it.futures.has_room(claim, &self.memory))
    }

    #[cfg(feature = "std")]
    fn admit_backlog(&self, cx: &mut Context<Executor>) {
        for claim in [Claim::Helper, Claim::Request, Claim::Client] {
            let next = || self.room.backlog.borrow_mut()[claim as usize].pop_front();
            while !self.room.backlog.borrow()[claim as usize].is_empty()
                && self.admits(claim)
                && let Some(Waiting { spawn, origin, listener }) = next()
            {
                if let Err(error) = self.run_user_code(cx, spawn).flatten() {
                    self.report(cx, origin, Failed::of(error));
                }
                // It fails only if a shutdown has closed the listener.
                let _ = listener.map(|listener| cx.resume(listener));
            }
        }
    }

    #[cfg(feature = "std")]
    pub fn drop_backlog(&self, cx: &mut Context<Executor>) {
        let backlog = self.room.backlog.take();
        let _ = self.run_user_code(cx, || drop(backlog));
    }
}
