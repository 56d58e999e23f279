//! When futures are polled. Every callback of the executor runs through [`Scheduler::callback`].
//!
//! One task of the loop is one poll, so the loop checks its budget as for any task. The futures
//! that are due wait in the executor's own queue, which cannot be full, and the executor keeps just
//! one task in the loop's. So it never crowds other handlers out of that. When that task would be
//! the very next to run, the executor skips the trip through the queue.

use super::raw::{LentContext, Spawned};
use super::tables::{Direction, FutureIndex, Memory, Step, Tables, Waiter};
use super::wake::{Cells, Events, Owner};
use super::{Executor, Task, Timer, outcome};
use crate::base::error::Error;
use crate::base::id::{Key, TimerId};
use crate::base::time::Instant;
use crate::handler::Context;
use crate::inbox::signals::LoopState;
use core::cell::{Cell, RefCell};
use core::panic::Location;
use core::task::{self, Poll, Waker};

/// At a ratio of 100, a turn runs only the tasks that were queued when its task phase began. With
/// just one, each poll would cost a select.
const TASKS_AT_100: usize = 64;
/// A send to a fast peer never has to wait, so a future that sends in a loop would never return.
const OPERATIONS_A_POLL: u8 = 64;

pub(super) struct Scheduler {
    pub cells: Cells,
    pub context: LentContext,
    pub memory: Memory,
    /// Never borrowed while a future is polled or dropped.
    pub tables: RefCell<Tables>,
    polling: Cell<Option<Polling>>,
    operations_left: Cell<u8>,
    /// The future that is being polled has asked for what could not be refused and had no room.
    poll_failure: Cell<Option<Error>>,
    tasks_queued: Cell<usize>,
    /// The loop's timer, and its deadline.
    timer: Cell<Option<(TimerId, Instant)>>,
    /// How many failures the loop has yet to hear of, and the latest.
    failures: Cell<Option<(usize, Error)>>,
    has_ended: Cell<bool>,
    #[cfg(feature = "std")]
    panic: Cell<Option<alloc::boxed::Box<dyn core::any::Any + Send>>>,
}

/// The poll that is under way.
#[derive(Clone, Copy)]
struct Polling {
    future: FutureIndex,
    waker: *const (),
}

/// # Callbacks
impl Scheduler {
    pub fn new(cells: Cells, memory: Memory, tables: Tables) -> Self {
        Self {
            cells,
            context: LentContext::default(),
            memory,
            tables: RefCell::new(tables),
            polling: Cell::new(None),
            operations_left: Cell::new(OPERATIONS_A_POLL),
            poll_failure: Cell::new(None),
            tasks_queued: Cell::new(0),
            timer: Cell::new(None),
            failures: Cell::new(None),
            has_ended: Cell::new(false),
            #[cfg(feature = "std")]
            panic: Cell::new(None),
        }
    }

    /// Runs `body`, and then has the loop come back for whatever is left to do.
    #[inline]
    pub fn callback<R>(
        &self,
        cx: &mut Context<Executor>,
        body: impl FnOnce(&mut Context<Executor>) -> R,
    ) -> R {
        self.take_events(cx);
        let result = body(cx);
        self.finish_callback(cx);
        result
    }

    fn finish_callback(&self, cx: &mut Context<Executor>) {
        self.take_events(cx);
        let tables = self.tables.borrow();
        if cx.loop_state() != LoopState::Terminated {
            let _ = self.arm_timer(cx, tables.sleeps.next_deadline());
            if !self.queue_tasks(cx, tables.futures.due_count()) {
                self.cells.stack.raise_flag();
            }
        }
    }

    /// The timer is kept even with no deadline, so that no other handler can take its room.
    #[inline]
    pub fn arm_timer(&self, cx: &mut Context<Executor>, deadline: Instant) -> Result<(), Error> {
        let is_armed = self.timer.get().is_some_and(|(_, armed)| armed == deadline);
        if is_armed { Ok(()) } else { self.move_timer(cx, deadline) }
    }

    #[inline(never)]
    fn move_timer(&self, cx: &mut Context<Executor>, deadline: Instant) -> Result<(), Error> {
        let id = match self.timer.get() {
            Some((id, _)) if cx.reset_timer(id, deadline).is_ok() => id,
            _ => cx.schedule(deadline, Timer(()))?,
        };
        self.timer.set(Some((id, deadline)));
        Ok(())
    }

    pub fn fire_timer(&self, cx: &mut Context<Executor>, id: TimerId) {
        let _ = cx.reset_timer(id, Instant::NEVER);
        self.timer.set(Some((id, Instant::NEVER)));
        let Tables { futures, sleeps, .. } = &mut *self.tables.borrow_mut();
        sleeps.fire(cx.now(), futures);
    }

    /// Returns false if there is work, and no room for a task to do it.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn queue_tasks(&self, cx: &mut Context<Executor>, due: usize) -> bool {
        let work = due + self.failures.get().map_or(0, |(count, _)| count);
        let wanted = work.min(if cx.io_ratio().percent() == 100 { TASKS_AT_100 } else { 1 });
        while self.tasks_queued.get() < wanted && cx.submit(Task::POLL).is_ok() {
            self.tasks_queued.update(|count| count + 1);
        }
        wanted == 0 || self.tasks_queued.get() > 0
    }

    /// Has the loop come back for a future that was made due, perhaps outside any of our callbacks.
    #[inline]
    pub fn ensure_callback(&self) {
        if !self.context.is_lent() && self.tasks_queued.get() == 0 {
            self.cells.stack.raise_flag();
        }
    }

    pub fn run_task(&self, cx: &mut Context<Executor>) -> Result<(), Error> {
        self.tasks_queued.update(|count| count.saturating_sub(1));
        // The loop's stride bounds this.
        loop {
            self.run_next(cx)?;
            self.take_events(cx);
            if self.tables.borrow().futures.due_count() == 0 || !cx.claim_next_task() {
                return Ok(());
            }
        }
    }

    /// Other handlers can keep the task queue full for ever. Then one future a turn is polled here.
    pub fn run_flag(&self, cx: &mut Context<Executor>) -> Result<(), Error> {
        if cx.loop_state() == LoopState::Terminated {
            return Ok(());
        }
        let is_queued = self.queue_tasks(cx, self.tables.borrow().futures.due_count());
        if is_queued { Ok(()) } else { self.run_next(cx) }
    }

    /// Wakes those who wait on a socket, and polls them unless `at_once` is false.
    pub fn serve(
        &self,
        cx: &mut Context<Executor>,
        socket: Key,
        directions: &[Direction],
        at_once: bool,
    ) {
        let mut woken = [None; 2];
        for (future, &direction) in woken.iter_mut().zip(directions) {
            let Tables { futures, holds, .. } = &mut *self.tables.borrow_mut();
            *future = futures.wake(holds.of(socket).waiters[direction as usize].take());
        }
        for future in woken.into_iter().flatten().filter(|_| at_once) {
            self.take_events(cx);
            self.step(cx, future);
        }
    }

    /// Any future may be waiting for the shutdown, so all are woken.
    pub fn begin_shutdown(&self, cx: &mut Context<Executor>) {
        let Tables { futures, holds, sleeps } = &mut *self.tables.borrow_mut();
        holds.wake_listeners(futures);
        cx.for_each_connection(|cx, id| _ = cx.close_when_quiet(id));
        sleeps.fire(Instant::NEVER, futures);
        futures.indices().for_each(|index| futures.make_due(index));
    }

    /// Gives each future that is due a last poll, as accepted tasks get to run. Then drops them all.
    pub fn terminate(&self, cx: &mut Context<Executor>) {
        self.has_ended.set(true);
        for is_last in [false, true] {
            let indices = self.tables.borrow().futures.indices();
            for index in indices {
                self.take_events(cx);
                if is_last {
                    self.tables.borrow_mut().futures.cancel(index);
                }
                self.step(cx, index);
            }
        }
    }

    #[inline]
    pub fn take_events(&self, cx: &mut Context<Executor>) {
        if self.cells.has_events() {
            self.apply_events(cx, None);
        }
    }

    /// `failure` is how the future has ended that dropped the streams among them.
    #[inline(never)]
    fn apply_events(&self, cx: &mut Context<Executor>, failure: Option<Error>) {
        self.cells.take_all(|owner, events| {
            let tables = &mut *self.tables.borrow_mut();
            #[cfg(all(feature = "embassy-time", not(feature = "std")))]
            if events.contains(Events::DEADLINES) {
                super::traits::embassy::hand_over(self, tables);
            }
            match owner {
                Owner::Socket(key) => tables.holds.release(cx, key, events, failure),
                Owner::Future(index) => tables.futures.apply(index, events),
            }
        });
    }
}

/// # Polling
impl Scheduler {
    /// Reports a failure, or else takes the next step.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn run_next(&self, cx: &mut Context<Executor>) -> Result<(), Error> {
        if let Some((count, error)) = self.failures.get() {
            self.failures.set((count > 1).then_some((count - 1, error)));
            return Err(error);
        }
        let next = self.tables.borrow_mut().futures.next_due();
        if let Some(index) = next {
            self.step(cx, index);
        }
        Ok(())
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn step(&self, cx: &mut Context<Executor>, index: FutureIndex) {
        let begun = self.tables.borrow_mut().futures.begin_step(index);
        let Some((step, origin)) = begun else { return };
        self.show_to_watchdog(origin);
        let outcome = match step {
            Step::Poll => self.poll(cx, index),
            Step::Drop => Poll::Ready(Ok(())),
            Step::Cancel => Poll::Ready(Err(Error::Cancelled)),
        };
        if let Poll::Ready(result) = outcome {
            self.finish(cx, index, origin, result);
        }
    }

    #[inline(always)]
    fn poll(&self, cx: &mut Context<Executor>, future: FutureIndex) -> Poll<Result<(), Error>> {
        cx.count_poll();
        let mut made = None;
        let waker = self.cells.waker(future, &mut made);
        self.polling.set(Some(Polling { future, waker: waker.data() }));
        self.operations_left.set(OPERATIONS_A_POLL);
        self.poll_failure.set(None);
        let polled = self.run_user_code(cx, || match self.memory.of(future).get() {
            Some(spawned) => spawned.poll(&mut task::Context::from_waker(waker)),
            None => Poll::Ready(()),
        });
        self.polling.set(None);
        match (polled, self.poll_failure.get()) {
            (Ok(Poll::Ready(())), _) => Poll::Ready(Ok(())),
            (Ok(Poll::Pending), None) => Poll::Pending,
            (Err(error), _) | (_, Some(error)) => Poll::Ready(Err(error)),
        }
    }

    /// Ends a future. Its output stays in its memory only if a join handle is there to take it.
    #[inline(never)]
    fn finish(
        &self,
        cx: &mut Context<Executor>,
        index: FutureIndex,
        origin: &Location<'_>,
        result: Result<(), Error>,
    ) {
        let is_awaited = self.tables.borrow().futures.is_awaited(index);
        let returned = self.memory.of(index).get().and_then(|future| outcome::error_of(&*future));
        // A shutdown closes a future's listener and its quiet streams, and that is how it ends.
        let is_ending = cx.loop_state() >= LoopState::ShuttingDown;
        let returned =
            returned.map(|it| if is_ending && it == Error::Closed { Error::Shutdown } else { it });
        match result {
            Err(Error::Cancelled) => {}
            Err(error) => self.report(cx, error, origin, None),
            Ok(()) => {
                if let Some(error) = returned.filter(|&it| !is_awaited && it != Error::Shutdown) {
                    self.report(cx, error, origin, self.memory.of(index).get().as_deref());
                }
            }
        }
        if (result.is_err() || !is_awaited)
            && let Err(error) = self.run_user_code(cx, || self.memory.of(index).clear())
        {
            self.report(cx, error, origin, None);
        }
        if let Some(failure) = result.err().or(returned) {
            self.apply_events(cx, Some(failure));
        }
        let Tables { futures, sleeps, .. } = &mut *self.tables.borrow_mut();
        sleeps.forget_future(index);
        futures.finish(index, result);
    }

    /// Runs code that is not ours, with the context lent to it.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn run_user_code<R>(
        &self,
        cx: &mut Context<Executor>,
        code: impl FnOnce() -> R,
    ) -> Result<R, Error> {
        #[cfg(feature = "std")]
        {
            let lent = std::panic::AssertUnwindSafe(|| self.context.lend(cx, code));
            std::panic::catch_unwind(lent).map_err(|panic| {
                self.panic.set(Some(panic));
                Error::Panicked
            })
        }
        #[cfg(not(feature = "std"))]
        Ok(self.context.lend(cx, code))
    }

    /// Lets the latest panic go on, so that the loop deals with it as with a callback's.
    pub fn resume_panic(&self) {
        #[cfg(feature = "std")]
        if let Some(panic) = self.panic.take() {
            std::panic::resume_unwind(panic);
        }
    }

    #[inline]
    fn show_to_watchdog(&self, _origin: &'static Location<'static>) {
        #[cfg(feature = "std")]
        if let super::wake::Notify::Remote(remote, ..) = &self.cells.stack.notify {
            remote.note_poll(_origin);
        }
    }
}

/// # For the future that is being polled
impl Scheduler {
    /// Who is waiting, if a future is being polled and has passed `waker` on.
    #[inline]
    pub fn waiter(&self, waker: &Waker) -> Result<Waiter, Error> {
        let polling = self.polling.get().ok_or(Error::NotOnLoop)?;
        let nested = (waker.data() != polling.waker).then(|| waker.clone());
        Ok(Waiter { future: polling.future, nested })
    }

    /// Applies `events` if one of the executor's futures is running. Returns whether it did.
    #[inline(always)]
    pub fn deliver(&self, index: FutureIndex, events: Events) -> bool {
        let tables = self.tables.try_borrow_mut().ok().filter(|_| self.context.is_lent());
        tables.map(|mut tables| tables.futures.apply(index, events)).is_some()
    }

    /// Whether this poll has done so much on sockets that it must yield before it does more.
    #[inline]
    pub fn must_yield(&self) -> bool {
        self.operations_left.get() == 0 && self.polling.get().is_some()
    }

    #[inline]
    pub fn count_operation(&self) {
        self.operations_left.update(|left| left.saturating_sub(1));
    }

    /// Ends the future once this poll returns.
    pub fn fail_future(&self, error: Error) {
        self.poll_failure.set(Some(error));
    }

    /// Reports the failure of the future that was spawned at `origin`.
    pub fn report(
        &self,
        cx: &mut Context<Executor>,
        error: Error,
        origin: &Location<'_>,
        future: Option<&dyn Spawned>,
    ) {
        #[cfg(feature = "std")]
        match future.map(|it| (outcome::words_of(it), it.failed_as())) {
            Some((Some(words), _)) => {
                cx.report_line(format_args!("the future from {origin} failed: {words}"))
            }
            Some((None, Some(name))) => cx.report_line(format_args!(
                "the future from {origin} ended with the Err of a {name}"
            )),
            _ => cx.report_line(format_args!("the future from {origin} failed: {error}")),
        }
        #[cfg(not(feature = "std"))]
        let _ = (cx, origin, future);
        self.count_failure(error);
    }

    /// Has a later task fail with `error`. The callback that is running may be a connection's, and
    /// an error from that would close the connection.
    pub fn count_failure(&self, error: Error) {
        let count = self.failures.get().map_or(0, |(count, _)| count);
        self.failures.set(Some((count.saturating_add(1), error)));
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.get()
    }
}
