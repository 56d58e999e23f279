//! When futures are polled. Every callback of the executor ends in [`Scheduler::finish_callback`].
//!
//! One task of the loop is one poll, so the loop checks its budget as for any task. The futures
//! that are due wait in the executor's own queue, which cannot be full, and the executor keeps just
//! one task in the loop's. When that task would be the very next to run,
//! the executor skips the trip through the queue.

use super::outcome::Failed;
use super::raw::{LentContext, LentInput};
use super::tables::{Direction, FutureIndex, Memory, Tables, Turn, Waiter};
use super::wake::{Cells, Events, Owner};
use super::{Executor, Task, Timer};
use crate::base::error::Error;
use crate::base::id::{Key, TimerId};
use crate::base::time::Instant;
use crate::handler::Context;
use crate::inbox::signals::LoopState;
use core::cell::{Cell, RefCell};
use core::panic::Location;
use core::task::Waker;

/// At a ratio of 100, a turn runs only the tasks that were queued when its task phase began. With
/// just one, each poll would cost a select.
const TASKS_AT_100: usize = 64;
/// A send to a fast peer never has to wait, so a future that sends in a loop would never return.
pub(super) const OPERATIONS_A_POLL: u8 = 64;

pub(super) struct Scheduler {
    pub cells: Cells,
    pub context: LentContext,
    pub memory: Memory,
    /// Never borrowed while a future is polled or dropped.
    pub tables: RefCell<Tables>,
    pub polling: Cell<Option<Polling>>,
    pub operations_left: Cell<u8>,
    /// By how many nanoseconds the prompt futures are ahead of the ordinary ones.
    pub lead: Cell<u32>,
    pub input: LentInput,
    /// How much of that input has been taken.
    pub input_taken: Cell<usize>,
    pub room: super::room::Room,
    /// What reads for hyper and tokio are copied from. The first of them allocates it.
    #[cfg(any(feature = "hyper", feature = "tokio"))]
    pub scratch: RefCell<Option<alloc::boxed::Box<[u8]>>>,
    tasks_queued: Cell<usize>,
    /// The loop's timer, and its deadline.
    timer: Cell<Option<(TimerId, Instant)>>,
    /// How many failures the loop has yet to hear of, and the latest.
    pub failures: Cell<Option<(usize, Error)>>,
    has_lacked_sleeps: Cell<bool>,
    has_ended: Cell<bool>,
    #[cfg(feature = "std")]
    pub surroundings: core::cell::OnceCell<super::Surroundings>,
    #[cfg(feature = "std")]
    pub panic: Cell<Option<alloc::boxed::Box<dyn core::any::Any + Send>>>,
}

/// The poll that is under way.
#[derive(Clone, Copy)]
pub(super) struct Polling {
    pub future: FutureIndex,
    pub waker: *const (),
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
            lead: Cell::new(0),
            input: LentInput::default(),
            input_taken: Cell::new(0),
            room: Default::default(),
            #[cfg(any(feature = "hyper", feature = "tokio"))]
            scratch: RefCell::new(None),
            has_lacked_sleeps: Cell::new(false),
            #[cfg(feature = "std")]
            surroundings: Default::default(),
            tasks_queued: Cell::new(0),
            timer: Cell::new(None),
            failures: Cell::new(None),
            has_ended: Cell::new(false),
            #[cfg(feature = "std")]
            panic: Cell::new(None),
        }
    }

    /// Has the loop come back for whatever is left to do.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn finish_callback(&self, cx: &mut Context<Executor>) {
        self.take_events(cx);
        if self.tables.borrow().futures.has_changed {
            self.review_room(cx);
        }
        let tables = self.tables.borrow();
        let (deadline, due) = (tables.sleeps.next_deadline(), tables.futures.due.total());
        drop(tables);
        if cx.loop_state() != LoopState::Terminated {
            let _ = self.arm_timer(cx, deadline);
            if (due > 0 || self.failures.get().is_some()) && !self.queue_tasks(cx, due) {
                self.cells.stack.wake_executor();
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
    #[inline(never)]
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
            self.cells.stack.wake_executor();
        }
    }

    pub fn run_task(&self, cx: &mut Context<Executor>) -> Result<(), Error> {
        self.tasks_queued.update(|count| count.saturating_sub(1));
        // The loop's stride bounds this.
        loop {
            self.run_next(cx)?;
            self.take_events(cx);
            if self.tables.borrow().futures.due.total() == 0 || !cx.claim_next_task() {
                return Ok(());
            }
        }
    }

    /// If the task queue has no room, one future a turn is polled here.
    pub fn run_wake(&self, cx: &mut Context<Executor>) -> Result<(), Error> {
        if cx.loop_state() == LoopState::Terminated {
            return Ok(());
        }
        let is_queued = self.queue_tasks(cx, self.tables.borrow().futures.due.total());
        if is_queued { Ok(()) } else { self.run_next(cx) }
    }

    /// Wakes those who wait on a socket, and polls the first unless `at_once` is false.
    #[inline(never)]
    pub fn serve(
        &self,
        cx: &mut Context<Executor>,
        socket: Key,
        direction: Direction,
        at_once: bool,
    ) {
        self.serve_inline(cx, socket, direction, at_once);
    }

    /// The same for the two callbacks that bring a request.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn serve_inline(
        &self,
        cx: &mut Context<Executor>,
        socket: Key,
        direction: Direction,
        at_once: bool,
    ) {
        let mut tables = self.tables.borrow_mut();
        let Tables { futures, holds, sleeps, sharers, .. } = &mut *tables;
        let hold = holds.of(socket);
        let waiter = hold.waiters[direction as usize].take();
        if core::mem::take(&mut hold.has_sharers) {
            sharers.open(sleeps);
            sharers.wake(futures, usize::MAX);
        }
        match waiter {
            Some(Waiter { future, nested: None }) if at_once => {
                self.step(cx, tables, future, Turn::AtOnce);
            }
            waiter => {
                let woken = futures.wake(waiter).filter(|_| at_once);
                drop(tables);
                woken.inspect(|&future| self.step_if_due(cx, future));
            }
        }
    }

    /// Any future may be waiting for the shutdown, so all are woken.
    pub fn begin_shutdown(&self, cx: &mut Context<Executor>) {
        let Tables { futures, holds, sleeps, .. } = &mut *self.tables.borrow_mut();
        holds.wake_listeners(futures);
        cx.for_each_connection(|cx, id| {
            if !holds.0.get(Key::of(id).index()).is_some_and(|hold| hold.ends_itself) {
                _ = cx.close_when_quiet(id);
            }
        });
        sleeps.fire(Instant::NEVER, futures);
        futures.indices().for_each(|index| _ = futures.make_due(index));
    }

    /// Gives each future that is due a last poll, as accepted tasks get to run. Then drops them all.
    pub fn terminate(&self, cx: &mut Context<Executor>) {
        self.has_ended.set(true);
        for is_last in [false, true] {
            let indices = self.tables.borrow().futures.indices();
            for index in indices {
                if is_last {
                    self.take_events(cx);
                    self.tables.borrow_mut().futures.cancel(index);
                }
                self.step_if_due(cx, index);
            }
        }
        #[cfg(feature = "std")]
        self.drop_backlog(cx);
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub fn take_events(&self, cx: &mut Context<Executor>) {
        if self.cells.has_events() {
            self.apply_events(cx, None);
        }
    }

    /// `failure` is how the future has ended that dropped the streams among them.
    #[inline(never)]
    pub fn apply_events(&self, cx: &mut Context<Executor>, failure: Option<Error>) {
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
    pub fn count_operations(&self, count: u8) {
        self.operations_left.update(|left| left.saturating_sub(count));
    }

    /// A nested wait has found no room. It asks again at once, which loses only time.
    pub fn poll_again(&self, waker: &Waker) {
        if !self.has_lacked_sleeps.replace(true) {
            self.count_failure(Error::Full);
        }
        waker.wake_by_ref();
    }

    /// Reports the failure of the future that was spawned at `origin`.
    #[cfg_attr(not(feature = "std"), expect(unused_variables, reason = "firmware has no words"))]
    pub fn report(&self, cx: &mut Context<Executor>, origin: &Location<'_>, failed: Failed<'_>) {
        #[cfg(feature = "std")]
        {
            use super::outcome::Words;

            let (verb, words): (_, &dyn core::fmt::Display) = match &failed.words {
                Words::None => ("failed:", &failed.error),
                Words::Message(message) => ("failed:", message),
                Words::TypeName(name) => ("ended with the Err of a", name),
            };
            cx.report_line(format_args!("the future from {origin} {verb} {words}"));
        }
        self.count_failure(failed.error);
    }

    /// Has a later task fail with `error`. The callback that is running may be a connection's, and
    /// an error from that would close the connection.
    #[cold]
    pub fn count_failure(&self, error: Error) {
        let count = self.failures.get().map_or(0, |(count, _)| count);
        self.failures.set(Some((count.saturating_add(1), error)));
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.get()
    }
}
