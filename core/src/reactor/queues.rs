//! What holds the handler's own values: its tasks and its timers.

use super::shares::Shares;
use super::timers::Timers;
use crate::collections::ring::Ring;

pub(crate) struct Queues<Task: 'static, Timer: 'static> {
    pub local: Ring<Task>,
    pub tail: Ring<Task>,
    /// Tasks taken from the inbox, waiting for their turn.
    pub batch: Ring<Task>,
    pub shares: Shares<Task>,
    pub timers: Timers<Timer>,
}

impl<Task, Timer> Queues<Task, Timer> {
    #[inline]
    pub fn tasks_held(&self) -> usize {
        self.local.len() + self.tail.len() + self.batch.len() + self.shares.held
    }
}
