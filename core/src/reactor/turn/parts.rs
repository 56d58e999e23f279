//! The tasks of a handler that has parts. Each stride is of one part, which is charged for it.

use super::Reactor;
use super::tasks::{Allowance, LARGE_BATCH, Source};
use crate::base::time::Nanos;
use crate::inbox::any::AnyInbox;
use crate::inbox::signals::Pending;
use crate::reactor::client::Client;

impl<C: Client> Reactor<C> {
    /// As [`run_tasks`](Self::run_tasks). The inbox's quota is how many more may be fetched.
    pub(super) fn run_tasks_of_parts(&mut self, Allowance { end, quota, .. }: Allowance) {
        let ([local_quota, mut to_fetch], mut run_in_no_time) = (quota, 0);
        if local_quota == usize::MAX {
            self.queues.shares.parts.iter_mut().for_each(|it| it.quota = usize::MAX);
        }
        loop {
            // A part that is fed by a thread is as busy as one that feeds itself.
            if local_quota == usize::MAX && self.inbox.signals().has_urgent() {
                self.pending.insert(self.inbox.signals().wake_up());
            }
            if to_fetch > 0 && self.pending.has(Pending::ANY_TASKS) {
                to_fetch -= self.sort_inbox(to_fetch).0;
            }
            let Self { queues, core, .. } = self;
            let Some(part) = queues.shares.choose() else { return };
            let share = &mut queues.shares.parts[part];
            let from_inbox =
                share.batch.len() > 0 && (share.inbox_goes_next || !share.has_local_tasks());
            (share.inbox_goes_next, core.control.budget.pace) = (!from_inbox, share.pace);
            let stride = if self.now < end { core.control.budget.stride() } else { 1 };
            let most = if from_inbox { stride } else { share.quota.min(stride as usize) as u32 };
            let source = Source::Part { part: part as u16, from_inbox };
            let Some(first) = source.pop(queues, true) else { return };
            let run = self.run_stride(first, source, most);

            let (time, is_over) = self.end_stride(run, end, &mut run_in_no_time);
            self.charge(part, time);
            let share = &mut self.queues.shares.parts[part];
            share.quota -= if from_inbox { 0 } else { run as usize };
            share.pace = self.core.control.budget.pace;
            if is_over {
                return;
            }
        }
    }

    pub(super) fn charge(&mut self, part: usize, time: Nanos) {
        let control = &mut self.core.control;
        if C::HAS_PARTS
            && let Some(share) = self.queues.shares.parts.get_mut(part)
        {
            share.charge(time, control.budget.most_charged());
            control.metrics.note_part_time(part, share.time);
        }
    }

    /// Moves at most `most` tasks from the inbox to their parts, up to one that finds no room there.
    /// Returns how many it has moved, and how many it has left.
    pub(super) fn sort_inbox(&mut self, most: usize) -> (usize, usize) {
        let Self { queues, inbox, core, .. } = self;
        let mut moved = 0;
        let left = inbox.lock(|queue| {
            while moved < most
                && let Some(part) = queue.front().map(C::part_of_task)
                && let batch = &mut queues.shares.parts[part].batch
                && batch.len() < batch.capacity()
            {
                moved += usize::from(queue.pop().is_some_and(|task| batch.push(task).is_ok()));
            }
            queues.shares.held += moved;
            core.control.metrics.tasks_held = queues.tasks_held();
            queue.measure(&mut core.control.metrics);
            queue.held()
        });
        inbox.notify();
        self.batch_was_large |= moved >= LARGE_BATCH;
        self.pending.remove(Pending::ANY_TASKS);
        if left > 0 {
            self.pending.insert(Pending::TASKS);
        }
        (moved, left)
    }
}
