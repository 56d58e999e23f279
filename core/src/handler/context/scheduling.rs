//! The context's tasks, timers and controls of the loop itself.

use super::Context;
use super::scope::Lane;
use crate::base::error::{Error, Refused};
use crate::base::id::TimerId;
use crate::base::time::Instant;
use crate::handler::Handler;
use crate::inbox::queue::Shutdown;
use crate::inbox::signals::LoopState;
use crate::metrics::Metrics;
use crate::reactor::budget::IoRatio;
use crate::reactor::schedule::{Due, Repeat};
use core::any::Any;

/// # Tasks and timers
impl<H: Handler> Context<'_, H> {
    /// Queues a task, with no lock. A full or closed queue gives it back.
    #[inline]
    pub fn submit(&mut self, task: H::Task) -> Result<(), Refused<H::Task>> {
        let lane = Lane::of::<H>(H::part_of_task(&task));
        self.push(task, lane)
    }

    /// Queues a task for the end of this turn, after the others and whatever the budget. One that
    /// a tail task adds runs in the next turn.
    #[inline]
    pub fn submit_tail(&mut self, task: H::Task) -> Result<(), Refused<H::Task>> {
        self.push(task, Lane::Tail)
    }

    /// Arms a timer that fires once: never early, and not in this turn. Equal deadlines fire in
    /// the order of arming. A full timer queue gives the value back.
    ///
    /// ```
    /// # use ioratio_core::{Context, Error, Handler};
    /// # use core::time::Duration;
    /// # fn arm<H: Handler<Timer = &'static str>>(cx: &mut Context<H>) -> Result<(), Error> {
    /// let id = cx.schedule(Duration::from_millis(20), "retry")?;
    /// cx.reset_timer(id, cx.now() + Duration::from_millis(50))?;
    /// # Ok(()) }
    /// ```
    #[inline]
    pub fn schedule(
        &mut self,
        due: impl Into<Due>,
        timer: H::Timer,
    ) -> Result<TimerId, Refused<H::Timer>> {
        self.arm(due.into(), None, timer)
    }

    /// Arms a timer that fires at `first` and then repeats, until it is cancelled or its callback
    /// fails. A period of zero is refused.
    #[inline]
    pub fn schedule_repeating(
        &mut self,
        first: impl Into<Due>,
        repeat: Repeat,
        timer: H::Timer,
    ) -> Result<TimerId, Refused<H::Timer>> {
        self.arm(first.into(), Some(repeat), timer)
    }

    /// Moves a timer's next deadline. A repeating timer goes on from there.
    pub fn reset_timer(&mut self, id: TimerId, due: impl Into<Due>) -> Result<(), Error> {
        let deadline = match due.into() {
            due @ Due::At(_) if self.scope.repeats(id) => self.first_of_many(due),
            due => self.deadline(due),
        };
        self.scope.reset(id, deadline)
    }

    /// Stops a timer, and frees its slot at once.
    #[inline]
    pub fn cancel_timer(&mut self, id: TimerId) -> Result<(), Error> {
        self.scope.cancel(id)
    }

    #[inline]
    fn push(&mut self, task: H::Task, lane: Lane) -> Result<(), Refused<H::Task>> {
        let result = match self.check_not_ended() {
            Ok(()) => self.scope.push(task, lane),
            Err(reason) => Err(Refused::new(task, reason)),
        };
        result.inspect_err(|_| self.core.control.metrics.tasks_refused += 1)
    }

    #[inline(always)]
    pub(super) fn check_not_ended(&self) -> Result<(), Error> {
        if self.core.control.state == LoopState::Terminated { Err(Error::Closed) } else { Ok(()) }
    }

    #[inline]
    fn arm(
        &mut self,
        due: Due,
        repeat: Option<Repeat>,
        timer: H::Timer,
    ) -> Result<TimerId, Refused<H::Timer>> {
        if let Err(reason) = self.check_not_ended() {
            return Err(Refused::new(timer, reason));
        }
        let deadline = if repeat.is_some() { self.first_of_many(due) } else { self.deadline(due) };
        self.scope.arm(deadline, repeat, timer)
    }

    #[inline(always)]
    pub(crate) fn deadline(&self, due: Due) -> Instant {
        match due {
            Due::After(delay) => self.now() + delay,
            Due::At(deadline) => deadline,
        }
    }

    /// A repeating timer's first deadline. From one in the past, a fixed rate would catch up with
    /// every period since.
    #[inline(always)]
    pub(crate) fn first_of_many(&self, due: Due) -> Instant {
        match due {
            Due::After(_) => self.deadline(due),
            Due::At(deadline) => deadline.max(self.now()),
        }
    }
}

/// # The loop
impl<H: Handler> Context<'_, H> {
    /// A fresh reading of the clock.
    #[inline]
    pub fn now(&self) -> Instant {
        self.core.platform.now()
    }

    /// The I/O ratio.
    pub fn io_ratio(&self) -> IoRatio {
        self.core.control.budget.ratio()
    }

    /// Changes the I/O ratio.
    pub fn set_io_ratio(&mut self, ratio: IoRatio) {
        self.core.control.budget.set_ratio(ratio);
    }

    /// Where the loop is in its life.
    #[inline]
    pub fn loop_state(&self) -> LoopState {
        self.core.control.state
    }

    /// Begins a graceful shutdown at the end of this turn. Asking again can only hasten the end.
    pub fn shut_down(&mut self, shutdown: Shutdown) {
        shutdown.merge_into(&mut self.core.control.request);
    }

    /// The loop's metrics.
    pub fn metrics(&self) -> Metrics {
        let mut metrics = self.core.control.metrics;
        metrics.note_held(self.scope.tasks_held());
        metrics.io_ratio = self.io_ratio().percent();
        self.core.table.measure(&mut metrics);
        self.core.platform.measure(&mut metrics);
        metrics
    }

    /// The platform, if it is a `P`: the way to whatever only that platform offers.
    pub fn platform<P: Any>(&mut self) -> Option<&mut P> {
        if !(&self.core.platform as &dyn Any).is::<P>() {
            return self
                .core
                .platform
                .parts()
                .into_iter()
                .flatten()
                .find_map(<dyn Any>::downcast_mut);
        }
        (&mut self.core.platform as &mut dyn Any).downcast_mut()
    }
}
