//! Divides a turn's time between I/O and tasks, with as few readings of the clock as will do.
//!
//! ```text
//!              select      ready keys     flags, timers, tasks     flush
//! with tasks      ├────────── I/O ───────┼──────── tasks ───────┼── I/O ──┤
//! I/O alone       ├────────── I/O ────────────────────────────────────────┤
//! ```
//!
//! Each mark is a reading. A poll that finds a ready key counts as I/O, and a sleep does not.

use super::Reactor;
use crate::base::time::{Instant, Nanos};
use crate::reactor::client::Client;
use crate::reactor::selector::Clock;

/// A shorter task phase delays a reply by less than a second send would cost a few connections.
const LONG_TASK_PHASE: Nanos = Nanos::micros(50);
/// A network stack on bare metal transmits when it is polled, so an early send would gain nothing.
pub(super) const SENDS_LEAVE_AT_ONCE: bool = !cfg!(target_os = "none");

/// Where the time of one turn has gone.
pub(super) struct TurnTime {
    pub io: Nanos,
    pub tasks: Nanos,
    pub tasks_began: Instant,
    /// The last turn's last reading.
    pub last_turn_ended: Instant,
    /// The loop slept, and has nothing to do but tasks from its inbox.
    pub woke_for_tasks_alone: bool,
    ready_keys: bool,
    /// The last turn left output or closes for this one's flush.
    flush_was_waiting: bool,
    is_io_alone: bool,
}

impl TurnTime {
    #[inline]
    pub fn new(ready_keys: bool, flush_was_waiting: bool, last_turn_ended: Instant) -> Self {
        Self {
            io: Nanos::ZERO,
            tasks: Nanos::ZERO,
            tasks_began: Instant::ZERO,
            last_turn_ended,
            woke_for_tasks_alone: false,
            ready_keys,
            flush_was_waiting,
            is_io_alone: false,
        }
    }

    #[inline]
    pub fn found_ready_keys(&self) -> bool {
        self.ready_keys
    }

    /// Whether tasks compete with I/O in this turn, so that the ratio applies.
    #[inline]
    pub fn has_io(&self) -> bool {
        self.ready_keys || self.flush_was_waiting
    }
}

impl<C: Client> Reactor<C> {
    /// Returns whether the turn has a task phase. The most common turn of a server has only I/O,
    /// and skipping the phase saves it a reading.
    #[inline]
    pub(super) fn begin_task_time(&mut self, time: &mut TurnTime) -> bool {
        if time.ready_keys && !self.may_have_task_work() {
            time.is_io_alone = time.ready_keys;
            return false;
        }
        if time.ready_keys {
            time.io = self.end_io_span(None);
        }
        time.tasks_began = self.now;
        true
    }

    /// Whatever has run has read the clock after itself.
    #[inline]
    pub(super) fn end_task_time(&mut self, time: &mut TurnTime) {
        time.tasks = self.now.since(time.tasks_began);
        self.core.control.budget.spend(time.tasks, time.has_io());
        // While tasks are in debt none runs, which tells nothing new about them.
        if SENDS_LEAVE_AT_ONCE && time.tasks != Nanos::ZERO {
            let tasks_wait = self.queues.tasks_held() > 0;
            self.has_task_backlog = tasks_wait && time.tasks >= LONG_TASK_PHASE;
        }
    }

    #[inline]
    pub(super) fn end_io_time(
        &mut self,
        time: &mut TurnTime,
        has_flushed: bool,
        reading: Option<Instant>,
    ) {
        if has_flushed || time.is_io_alone {
            time.io.0 += self.end_io_span(reading).0;
        }
        if time.is_io_alone {
            // Otherwise an hour of I/O with no tasks would earn them an hour with no I/O.
            self.core.control.budget.spend(Nanos::ZERO, true);
        }
    }

    /// Counts the time since the last reading as I/O, and returns it.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn end_io_span(&mut self, fresh_reading: Option<Instant>) -> Nanos {
        let time = match fresh_reading {
            Some(now) => self.note_reading(now),
            _ => self.read_clock(),
        };
        self.last_work = self.now;
        self.core.control.budget.earn(time);
        time
    }

    /// Reads the clock while awake, and returns the time since the last reading.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn read_clock(&mut self) -> Nanos {
        self.note_reading(self.core.platform.now())
    }

    #[inline(always)]
    fn note_reading(&mut self, now: Instant) -> Nanos {
        let before = core::mem::replace(&mut self.now, now);
        let stretch = self.now.since(before);
        self.core.control.metrics.note_stretch(stretch, self.settings.long_stretch);
        stretch
    }
}
