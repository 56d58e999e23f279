//! The task phase: flags, timers, tasks and tail tasks, within the budget.

use super::Reactor;
use super::time::TurnTime;
use crate::base::part::PartPath;
use crate::base::time::{Instant, Nanos};
use crate::inbox::any::AnyInbox;
use crate::inbox::signals::{Flag, Pending};
use crate::reactor::client::Client;
use crate::reactor::queues::Queues;

/// So many tasks at once suggest that more are on their way.
pub(super) const LARGE_BATCH: usize = 16;
/// Ends the phase under a clock that is coarse or stopped.
const MOST_TASKS_IN_NO_TIME: u32 = 4096;

/// What timers and tasks may use of one turn.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    /// Timers that were due at this time may fire.
    due_by: Instant,
    pub end: Instant,
    /// The most tasks from the loop's own queue, and from the inbox.
    pub quota: [usize; 2],
}

impl Allowance {
    pub const UNLIMITED: Self =
        Self { due_by: Instant::ZERO, end: Instant::NEVER, quota: [usize::MAX; 2] };
}

/// Which queue a stride takes its tasks from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Local,
    Inbox,
    Tail,
    Part { part: u16, from_inbox: bool },
}

impl Source {
    #[inline(always)]
    pub fn pop<Task, Timer>(
        self,
        queues: &mut Queues<Task, Timer>,
        has_parts: bool,
    ) -> Option<Task> {
        let queue = match self {
            Self::Part { part, from_inbox } if has_parts => {
                let share = queues.shares.parts.get_mut(usize::from(part))?;
                let task = if from_inbox { &mut share.batch } else { &mut share.local }.pop()?;
                queues.shares.held -= 1;
                return Some(task);
            }
            Self::Local | Self::Part { .. } => &mut queues.local,
            Self::Inbox => &mut queues.batch,
            Self::Tail => &mut queues.tail,
        };
        queue.pop()
    }
}

impl<C: Client> Reactor<C> {
    /// A timer that has come due since the last reading can wait a turn, unless the ratio is 100.
    #[inline]
    pub(super) fn may_have_task_work(&self) -> bool {
        !self.pending.is_empty()
            || self.queues.tasks_held() > 0
            || self.queues.timers.next_deadline() <= self.now
            || self.core.control.budget.is_off()
    }

    /// An interrupt that wakes the loop usually brings one task, and cares how soon that runs. With
    /// nothing to share the turn with, it needs no budget and no batch. Returns whether one ran.
    #[inline]
    pub(super) fn run_lone_task(&mut self, time: &TurnTime) -> bool {
        if !time.woke_for_tasks_alone {
            return false;
        }
        let Self { core, inbox, .. } = self;
        let metrics = &mut core.control.metrics;
        let Some(task) = inbox.lock(|queue| queue.take_lone(metrics)) else { return false };
        inbox.notify();
        self.pending = Pending::NONE;
        let part = C::part_of_task(&task);
        self.run_stride(task, Source::Inbox, 1);
        let time = self.read_clock();
        self.charge(part, time);
        self.note_tasks_run(1);
        let metrics = &mut self.core.control.metrics;
        metrics.tasks_peak = metrics.tasks_peak.max(1);
        true
    }

    /// Fetches tasks from the inbox, and asks the budget. `None` while tasks are in debt to I/O.
    #[inline]
    pub(super) fn allowance(&mut self, time: &TurnTime) -> Option<Allowance> {
        let counts_tasks = self.core.control.budget.is_off();
        if counts_tasks && self.inbox.signals().has_urgent() {
            // At a ratio of 100 all that is queued runs, even if it came after the select.
            self.pending.insert(self.inbox.signals().wake_up());
        }
        let has_arrivals = self.pending.has(Pending::ANY_TASKS);
        let left_in_inbox = match has_arrivals {
            true if C::HAS_PARTS => self.sort_inbox(usize::MAX).1,
            true => self.fetch_from_inbox(),
            false => 0,
        };
        self.note_tasks_held();
        let (queues, control) = (&mut self.queues, &self.core.control);
        let start = time.tasks_began;
        let poll_time = start.since(time.last_turn_ended);
        let end = start.after(control.budget.allowance(time.has_io(), poll_time)?);
        Some(if counts_tasks {
            if C::HAS_PARTS {
                queues.shares.parts.iter_mut().for_each(|it| it.quota = it.local.len());
            }
            let quota = [queues.local.len(), queues.batch.len() + left_in_inbox];
            Allowance { due_by: start, end, quota }
        } else {
            // A timeout that came due during a slow callback waits for the next select, which may
            // find that the reply has come too.
            Allowance { due_by: queues.timers.turn_start(), end, ..Allowance::UNLIMITED }
        })
    }

    #[inline]
    pub(super) fn deliver_flags(&mut self) {
        if self.pending.has(Pending::ANY_FLAGS) {
            self.deliver_raised_flags();
        }
    }

    fn deliver_raised_flags(&mut self) {
        #[cfg(feature = "futures")]
        if self.pending.has(Pending::FUTURES) {
            C::wake_futures(self);
        }
        self.pending.remove(Pending::ANY_FLAGS);
        let flags = self.inbox.signals().take_flags();
        self.deliver_flags_to(PartPath::ROOT, flags);
        let mut place = 0;
        while C::HAS_PARTS
            && let Some((part, flags)) = self.inbox.signals().take_flags_of_part(place)
        {
            self.deliver_flags_to(part, flags);
            place += 1;
        }
        self.read_clock();
        self.last_work = self.now;
    }

    #[inline]
    fn deliver_flags_to(&mut self, part: PartPath, mut flags: u32) {
        while flags != 0 {
            C::flag(self, part, Flag(flags.trailing_zeros() as u8));
            flags &= flags - 1;
        }
    }

    /// Fires at least one timer, if one is due.
    #[inline]
    pub(super) fn fire_timers(&mut self, Allowance { due_by, end, .. }: Allowance) {
        while let Some(mut firing) = self.queues.timers.take_due(due_by) {
            self.core.control.metrics.note_timer(self.now.since(firing.deadline));
            let succeeded = C::timer(self, firing.id, &mut firing.value);
            let time = self.read_clock();
            self.charge(C::part_of_timer(&firing.value), time);
            self.queues.timers.finish(firing, self.now, succeeded);
            self.last_work = self.now;
            if self.now > end {
                break;
            }
        }
    }

    /// Runs at least one task. The loop's own queue and the inbox take turns, a stride each, so that
    /// neither starves the other.
    #[inline]
    pub(super) fn run_tasks(&mut self, allowance: Allowance) {
        if C::HAS_PARTS {
            return self.run_tasks_of_parts(allowance);
        }
        let (Allowance { end, mut quota, .. }, mut run_in_no_time) = (allowance, 0);
        loop {
            if self.queues.batch.len() == 0 && self.pending.has(Pending::ANY_TASKS) {
                self.fetch_from_inbox();
            }
            let has_local = self.queues.local.len().min(quota[0]) > 0;
            let has_batch = self.queues.batch.len().min(quota[1]) > 0;
            if !has_local && !has_batch {
                return;
            }
            let from_inbox = has_batch && (self.inbox_goes_next || !has_local);
            self.inbox_goes_next = !from_inbox;
            let stride = if self.now < end { self.core.control.budget.stride() } else { 1 };
            let left = &mut quota[usize::from(from_inbox)];
            let source = if from_inbox { Source::Inbox } else { Source::Local };
            let Some(first) = source.pop(&mut self.queues, false) else { return };
            let run = self.run_stride(first, source, (*left).min(stride as usize) as u32);
            *left -= run as usize;
            if self.end_stride(run, end, &mut run_in_no_time).1 {
                return;
            }
        }
    }

    /// Accounts for a stride of `run` tasks. Returns its time, and whether it ends the phase.
    #[inline(always)]
    pub(super) fn end_stride(
        &mut self,
        run: u32,
        end: Instant,
        run_in_no_time: &mut u32,
    ) -> (Nanos, bool) {
        let time = self.read_clock();
        self.note_tasks_run(run as usize);
        self.core.control.budget.adapt(run, time);
        self.note_tasks_held();
        *run_in_no_time = if time == Nanos::ZERO { *run_in_no_time + run } else { 0 };
        let clock_stands = *run_in_no_time >= MOST_TASKS_IN_NO_TIME && end != Instant::NEVER;
        (time, self.now >= end || clock_stands)
    }

    /// Runs `task` and those behind it in their queue, `most` in all. Returns how many ran.
    ///
    /// Every task runs here. With a single caller, the handler's `on_task` is inlined at any size.
    #[inline(never)]
    pub(super) fn run_stride(&mut self, mut task: C::Task, source: Source, most: u32) -> u32 {
        let mut left = most;
        loop {
            // The count is where the task can reach it, since an executor's may stand for several.
            self.core.control.budget.left_in_stride = left - 1;
            C::task(self, task);
            left = self.core.control.budget.left_in_stride;
            match (left > 0).then(|| source.pop(&mut self.queues, C::HAS_PARTS)).flatten() {
                Some(next) => task = next,
                None => return most - left,
            }
        }
    }

    /// A busy-polling loop and a shutdown's quiet period both count from the last task.
    #[inline(always)]
    fn note_tasks_run(&mut self, count: usize) {
        (self.ending.last_task, self.last_work) = (self.now, self.now);
        self.core.control.metrics.tasks_run += count as u64;
    }

    /// Moves a batch of tasks out of the inbox, and returns how many it has left there.
    fn fetch_from_inbox(&mut self) -> usize {
        let Self { queues, inbox, core, .. } = self;
        let left = inbox.lock(|queue| {
            queue.drain_into(&mut queues.batch);
            core.control.metrics.tasks_held = queues.tasks_held();
            queue.measure(&mut core.control.metrics);
            queue.held()
        });
        inbox.notify();
        self.batch_was_large = queues.batch.len() >= LARGE_BATCH;
        self.pending.remove(Pending::ANY_TASKS);
        if left > 0 {
            self.pending.insert(Pending::TASKS);
        }
        left
    }

    #[inline]
    pub(super) fn run_tail_tasks(&mut self) {
        let tail = &mut self.queues.tail;
        let count = tail.len();
        if count > 0
            && let Some(first) = tail.pop()
        {
            self.run_stride(first, Source::Tail, count as u32);
            self.read_clock();
            self.note_tasks_run(count);
        }
    }
}
