//! One turn of the loop.
//!
//! ```text
//!  ┌─▶ select         polls if there is work; otherwise sleeps until the next deadline
//!  │   ready keys     finish connects, write, read                          I/O time
//!  │   flags                                                             ┐
//!  │   timers         within the budget                                  │  task time
//!  │   tasks          within the budget                                  │
//!  │   tail tasks                                                        ┘
//!  │   flush          one write for each connection; timeouts and closes    I/O time
//!  └── shutdown?
//! ```
//!
//! When the clock is read, and whose time has passed, is in [`time`].

mod parts;
mod select;
mod shutdown;
mod tasks;
mod time;

use self::select::SpinGuard;
use self::shutdown::Ending;
use self::tasks::Allowance;
use self::time::{SENDS_LEAVE_AT_ONCE, TurnTime};
use super::client::Client;
use super::core::Core;
use super::queues::Queues;
use super::report::Report;
use super::selector::{Clock, Selector};
use super::strategy::Strategy;
use crate::base::error::Error;
use crate::base::time::{Instant, Nanos};
use crate::inbox::any::AnyInbox;
use crate::inbox::signals::{LoopState, Pending};
use crate::reactor::supervisor::Supervisor;

/// What a turn leaves for the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Turn {
    work_remains: bool,
    next_deadline: Instant,
    terminated: bool,
}

impl Turn {
    const TERMINATED: Self =
        Self { work_remains: false, next_deadline: Instant::NEVER, terminated: true };

    /// Whether the next turn should follow at once.
    pub fn work_remains(&self) -> bool {
        self.work_remains
    }

    /// When the next turn is needed even if nothing happens. It is in the past if work remains.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.next_deadline.unless_never()
    }

    /// Whether the loop has ended.
    pub fn is_terminated(&self) -> bool {
        self.terminated
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct TurnSettings {
    pub strategy: Strategy,
    pub rebuild_after: u32,
    pub long_stretch: Nanos,
}

/// All of a loop. The turn keeps the private fields, and the client works with the others.
pub(crate) struct Reactor<C: Client> {
    pub core: Core<C::Table, C::Selector>,
    pub queues: Queues<C::Task, C::Timer>,
    pub inbox: C::Inbox,
    pub client: C,
    settings: TurnSettings,
    /// The latest reading of the clock.
    now: Instant,
    last_work: Instant,
    /// What the inbox has announced and the loop has not yet acted on.
    pending: Pending,
    /// Senders have been told that the loop sleeps.
    asleep: bool,
    inbox_goes_next: bool,
    batch_was_large: bool,
    /// The last task phase was long, and still left tasks waiting.
    has_task_backlog: bool,
    spin_guard: SpinGuard,
    ending: Ending,
    start_error: Option<Error>,
    /// Absent with no room for a timer, so that such firmware links no code for them.
    fire_timers: Option<fn(&mut Self, Allowance)>,
}

impl<C: Client> Reactor<C> {
    #[inline(always)]
    pub fn new(
        core: Core<C::Table, C::Selector>,
        queues: Queues<C::Task, C::Timer>,
        inbox: C::Inbox,
        client: C,
        settings: TurnSettings,
    ) -> Self {
        Self {
            fire_timers: queues.timers.has_slots().then_some(Self::fire_timers),
            core,
            queues,
            inbox,
            client,
            settings,
            now: Instant::ZERO,
            last_work: Instant::ZERO,
            pending: Pending::NONE,
            asleep: false,
            inbox_goes_next: false,
            batch_was_large: false,
            has_task_backlog: false,
            spin_guard: SpinGuard::default(),
            ending: Ending::default(),
            start_error: None,
        }
    }

    pub fn is_terminated(&self) -> bool {
        self.core.control.state == LoopState::Terminated
    }

    /// Takes a turn. Unless the next follows at once, [`rest`](Self::rest) must.
    #[inline]
    pub fn turn(&mut self, longest_wait: Nanos) {
        if self.core.control.state != LoopState::Running || self.start_error.is_some() {
            self.start();
            if self.start_error.is_some() && !self.is_terminated() {
                self.end_at_once();
            }
            if self.is_terminated() {
                return;
            }
        }
        let time = self.work(longest_wait);
        self.check_shutdown();
        self.end_turn(&time);
    }

    /// Takes turns up to the point where a shutdown would begin.
    #[inline(always)]
    pub fn run_until_shutdown(&mut self) -> Result<(), Error> {
        self.start();
        while self.start_error.is_none() && !self.is_asked_to_end() {
            let time = self.work(Nanos::FOREVER);
            self.end_turn(&time);
        }
        self.start_error.map_or(Ok(()), Err)
    }

    #[inline(always)]
    fn work(&mut self, longest_wait: Nanos) -> TurnTime {
        let mut time = self.select(longest_wait);
        #[cfg(feature = "network-status")]
        self.report_network_status();
        self.serve_ready_keys(&time);
        if self.begin_task_time(&mut time) {
            if !self.run_lone_task(&time) {
                self.deliver_flags();
                if let Some(allowance) = self.allowance(&time) {
                    if let Some(fire_timers) = self.fire_timers
                        && self.queues.timers.next_deadline() != Instant::NEVER
                    {
                        fire_timers(self, allowance);
                    }
                    self.run_tasks(allowance);
                }
            }
            self.run_tail_tasks();
            self.end_task_time(&mut time);
        }
        self.flush(&mut time);
        self.measure(&time);
        time
    }

    /// What remains to do. If nothing, the loop counts as asleep from here to its next select, so
    /// that a host which sleeps between turns is woken.
    #[inline]
    pub fn rest(&mut self) -> Turn {
        if self.is_terminated() {
            return Turn::TERMINATED;
        }
        let platform = self.core.platform.deadline().unwrap_or(Instant::NEVER);
        let deadline = self.next_deadline().min(platform);
        if self.is_idle(deadline) && self.try_sleep() {
            Turn { work_remains: false, next_deadline: deadline, terminated: false }
        } else {
            Turn { work_remains: true, next_deadline: self.now, terminated: false }
        }
    }

    pub fn outcome(&self) -> Result<Report, Error> {
        self.start_error.map_or(Ok(self.ending.report), Err)
    }

    #[inline(always)]
    fn start(&mut self) {
        if self.core.control.state != LoopState::NotStarted {
            return;
        }
        self.now = self.core.platform.now();
        self.last_work = self.now;
        self.ending.last_task = self.now;
        self.advance(LoopState::Running);
        self.start_error = C::start(self).err();
        self.read_clock();
    }

    fn advance(&mut self, state: LoopState) {
        self.core.control.state = state;
        let inbox = &*self.inbox;
        inbox.lock(|_| inbox.signals().advance(state));
        inbox.notify();
    }

    /// Comes before the ready keys, so that a handler knows why its connections fail.
    #[cfg(feature = "network-status")]
    fn report_network_status(&mut self) {
        if let Some(status) = self.core.control.network.take_untold() {
            C::network(self, status);
        }
    }

    #[inline]
    fn serve_ready_keys(&mut self, time: &TurnTime) {
        if !time.found_ready_keys() {
            return;
        }
        for position in 0..self.core.keys.listed_len() {
            if let Some((id, ready)) = self.core.keys.take_listed(position) {
                C::serve(self, id, ready);
            }
        }
        self.core.keys.clear_listed();
        // Replies would wait for the flush, and so for all the time that tasks have just earned.
        // Their clients could be sending the next requests meanwhile.
        let tasks_wait = || self.queues.tasks_held() > 0;
        if SENDS_LEAVE_AT_ONCE && self.has_task_backlog && tasks_wait() {
            C::send_early(self);
        }
    }

    #[inline]
    fn flush(&mut self, time: &mut TurnTime) {
        let is_due = C::next_deadline(self) <= self.now;
        let reading = if is_due { C::flush(self, self.now) } else { None };
        self.end_io_time(time, is_due, reading);
    }

    #[inline]
    fn measure(&mut self, time: &TurnTime) {
        let metrics = &mut self.core.control.metrics;
        metrics.turns += 1;
        metrics.note_busy(time.io, time.tasks);
    }

    /// Keeps the peak of pending tasks up to date.
    fn note_tasks_held(&mut self) {
        self.core.control.metrics.note_held(self.queues.tasks_held());
    }

    /// Shows other threads the metrics.
    #[inline]
    fn publish(&mut self) {
        self.note_tasks_held();
        let Self { inbox, core, .. } = self;
        inbox.publish(|| {
            core.control.metrics.io_ratio = core.control.budget.ratio().percent();
            C::measure(core);
            &core.control.metrics
        });
    }

    /// If another thread is sending a flood of tasks and the loop has nothing else to do, that
    /// thread gets a moment to build up the next batch.
    #[inline]
    fn end_turn(&mut self, time: &TurnTime) {
        self.publish();
        if core::mem::take(&mut self.batch_was_large)
            && !time.found_ready_keys()
            && self.next_deadline() > self.now
        {
            self.inbox.expect_more();
        }
    }

    /// When a turn is next needed: `Instant::ZERO` if work is waiting.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn next_deadline(&self) -> Instant {
        let has_work = !self.pending.is_empty()
            || self.queues.tasks_held() > 0
            || self.core.control.request.is_some()
            || self.core.control.state == LoopState::NotStarted;
        if has_work {
            return Instant::ZERO;
        }
        let own = self.ending.next_check().min(self.spin_guard.retry_at());
        own.min(self.queues.timers.next_deadline()).min(C::next_deadline(self))
    }

    #[inline]
    fn is_idle(&self, deadline: Instant) -> bool {
        deadline > self.now && self.settings.strategy.may_block(self.last_work, self.now)
    }

    #[inline]
    fn try_sleep(&mut self) -> bool {
        self.asleep = self.inbox.signals().try_sleep();
        self.asleep
    }
}
