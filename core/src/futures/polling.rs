//! Choosing the next future, polling it, and ending it.

use super::Executor;
use super::outcome::Failed;
use super::scheduler::{OPERATIONS_A_POLL, Polling, Scheduler};
use super::tables::{FutureIndex, Queue, Step, Tables, Turn};
use crate::base::error::Error;
use crate::handler::Context;
use crate::inbox::signals::LoopState;
use core::cell::RefMut;
use core::panic::Location;
use core::task::{self, Poll};

/// Prompt futures go first until they have had this many nanoseconds more than the ordinary ones
/// that wait. From then on the two queues get equal time.
const PROMPT_LEAD: u32 = 1_000_000;
/// A lead beyond this is forgiven, since it may be a preemption.
const LONGEST_LEAD: u32 = 3_000_000;
/// What a poll counts for at least, so that the lead moves under a clock that is coarse or stopped.
const SHORTEST_POLL: u32 = 100;

impl Scheduler {
    /// Reports a failure, or else takes the next step.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn run_next(&self, cx: &mut Context<Executor>) -> Result<(), Error> {
        if let Some((count, error)) = self.failures.get() {
            self.failures.set((count > 1).then_some((count - 1, error)));
            return Err(error);
        }
        let mut tables = self.tables.borrow_mut();
        if tables.futures.due.count(Queue::Prompt) > 0 || self.lead.get() > 0 {
            drop(tables);
            self.step_by_lead(cx);
        } else if let Some(index) = tables.futures.due.next(Queue::Ordinary) {
            self.step(cx, tables, index, Turn::IfDue);
        }
        Ok(())
    }

    fn step_by_lead(&self, cx: &mut Context<Executor>) {
        let mut tables = self.tables.borrow_mut();
        let (due, lead) = (&mut tables.futures.due, self.lead.get());
        let others_wait = due.count(Queue::Ordinary) > 0;
        let is_prompt = due.count(Queue::Prompt) > 0 && (lead < PROMPT_LEAD || !others_wait);
        let next = due.next(if is_prompt { Queue::Prompt } else { Queue::Ordinary });
        let began = others_wait.then(|| cx.now());
        if let Some(index) = next {
            self.step(cx, tables, index, Turn::IfDue);
        }
        let Some(began) = began else { return self.lead.set(0) };
        let time = cx.now().since(began).as_u32().max(SHORTEST_POLL);
        if is_prompt {
            // Cheap prompt polls say nothing of the ordinary ones behind them.
            cx.hold_stride();
            self.lead.set(lead.saturating_add(time).min(LONGEST_LEAD));
        } else {
            self.lead.set(lead.saturating_sub(time));
        }
    }

    #[inline(never)]
    pub fn step_if_due(&self, cx: &mut Context<Executor>, index: FutureIndex) {
        self.take_events(cx);
        self.step(cx, self.tables.borrow_mut(), index, Turn::IfDue);
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn step(
        &self,
        cx: &mut Context<Executor>,
        mut tables: RefMut<'_, Tables>,
        index: FutureIndex,
        turn: Turn,
    ) {
        let begun = tables.futures.begin_step(index, turn);
        drop(tables);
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
        if self.cells.are_static() {
            self.tables.borrow_mut().futures.due.allow_for_interrupts();
            self.take_events(cx);
        }
        self.tables.borrow_mut().futures.due.end_poll();
    }

    #[inline(always)]
    fn poll(&self, cx: &mut Context<Executor>, future: FutureIndex) -> Poll<Result<(), Error>> {
        cx.count_poll();
        let mut made = None;
        let waker = self.cells.waker(future, &mut made);
        self.polling.set(Some(Polling { future, waker: waker.data() }));
        self.operations_left.set(OPERATIONS_A_POLL);
        let mut memory = self.memory.of(future);
        let mut code = || match memory.get() {
            Some(spawned) => spawned.poll(&mut task::Context::from_waker(waker)),
            None => Poll::Ready(()),
        };
        // By reference, since copying what the closure holds would stall the processor.
        let polled = self.run_user_code(cx, &mut code);
        self.polling.set(None);
        polled.map_or_else(|error| Poll::Ready(Err(error)), |polled| polled.map(Ok))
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
        let (is_ending, mut memory) =
            (cx.loop_state() >= LoopState::ShuttingDown, self.memory.of(index));
        let future = memory.get();
        let returned = future.as_deref().and_then(|it| it.failure()).map(|it| match it.error {
            // A shutdown closes a future's listener and its quiet streams, and that is how it ends.
            Error::Closed if is_ending => Failed::of(Error::Shutdown),
            _ => it,
        });
        let to_report = match result {
            Err(error) => (error != Error::Cancelled).then_some(Failed::of(error)),
            Ok(()) => returned.filter(|it| !is_awaited && it.error != Error::Shutdown),
        };
        if let Some(failed) = to_report {
            self.report(cx, origin, failed);
        }
        let returned = returned.map(|it| it.error);
        drop(memory);
        if (result.is_err() || !is_awaited)
            && let Err(error) = self.run_user_code(cx, || self.memory.of(index).clear())
        {
            self.report(cx, origin, Failed::of(error));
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
            let lent = std::panic::AssertUnwindSafe(
                #[inline(always)]
                || {
                    self.context.lend(cx, || match self.surroundings.get() {
                        Some(surroundings) => run_inside(surroundings, code),
                        None => code(),
                    })
                },
            );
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

#[cfg(feature = "std")]
#[inline(never)]
fn run_inside<R>(surroundings: &super::Surroundings, code: impl FnOnce() -> R) -> R {
    let (mut code, mut result) = (Some(code), None);
    surroundings(&mut || result = code.take().map(|code| code()));
    result.expect("surroundings call their argument once")
}
