//! What callbacks change of the loop: its own queues, its timers and its budget.

use super::budget::Budget;
use super::timers::Timers;
use crate::base::part::Routing;
use crate::base::used;
use crate::collections::ring::Ring;
use crate::inbox::queue::Shutdown;
use crate::inbox::signals::LoopState;
use crate::metrics::Metrics;

pub(crate) struct Agenda<Task: 'static, Timer: 'static> {
    pub queues: Queues<Task, Timer>,
    pub control: Control,
}

/// What holds the handler's own values.
pub(crate) struct Queues<Task: 'static, Timer: 'static> {
    pub local: Ring<Task>,
    pub tail: Ring<Task>,
    /// Tasks taken from the inbox, waiting for their turn.
    pub batch: Ring<Task>,
    pub timers: Timers<Timer>,
}

/// What is the same whatever the handler's types, so that every part of a handler can reach it.
pub(crate) struct Control {
    pub budget: Budget,
    pub metrics: Metrics,
    /// As callbacks see it: the queues refuse from `Terminated` on.
    pub state: LoopState,
    /// A request to shut down that the turn has yet to act on.
    pub request: Option<Shutdown>,
    pub routing: Routing,
    #[cfg(any(feature = "std", feature = "log", feature = "defmt"))]
    pub reports: super::reports::ReportLimit,
    /// How an executor's wakers reach this loop.
    #[cfg(all(feature = "futures", feature = "std"))]
    pub remote: Option<alloc::sync::Arc<dyn crate::inbox::remote::Remote>>,
    #[cfg(feature = "network-status")]
    pub network: super::network::NetworkState,
}

impl<Task, Timer> Agenda<Task, Timer> {
    /// Keeps the peak of pending tasks up to date.
    #[inline]
    pub fn note_tasks_held(&mut self) {
        if used::TASKS.is_set() {
            self.control.metrics.note_held(self.queues.tasks_held());
        }
    }
}

impl<Task, Timer> Queues<Task, Timer> {
    #[inline]
    pub fn tasks_held(&self) -> usize {
        self.local.len() + self.tail.len() + self.batch.len()
    }
}
