//! How the parts of a handler share the task time: the one that has had least, for its weight,
//! goes next. A part that is idle saves nothing up.

use super::budget::Pace;
use crate::base::slots::Slots;
use crate::base::time::Nanos;
use crate::collections::ring::Ring;

/// One part's queues, and its standing.
pub(crate) struct Share<Task: 'static> {
    pub local: Ring<Task>,
    /// Its tasks from the inbox.
    pub batch: Ring<Task>,
    /// How many of its local tasks may still run in this turn.
    pub quota: usize,
    pub inbox_goes_next: bool,
    /// A cheap part's long stride must not apply to a slow one.
    pub pace: Pace,
    pub weight: u8,
    /// How much more time it has had than the part that was last chosen, divided by its weight.
    lead: u32,
    pub time: Nanos,
}

impl<Task> Default for Share<Task> {
    fn default() -> Self {
        Self {
            local: Ring::new(Slots::default()),
            batch: Ring::new(Slots::default()),
            quota: 0,
            inbox_goes_next: false,
            pace: Pace::NEW,
            weight: 1,
            lead: 0,
            time: Nanos::ZERO,
        }
    }
}

impl<Task> Share<Task> {
    #[inline]
    pub fn has_local_tasks(&self) -> bool {
        self.local.len().min(self.quota) > 0
    }

    /// It has run for `time`, of which at most `most` counts against it.
    #[inline(never)]
    pub fn charge(&mut self, time: Nanos, most: Nanos) {
        // In sixteenths, so that a short task of a heavy part still counts.
        let weigh =
            |time: Nanos| (time.as_u32().saturating_mul(16) / u32::from(self.weight)).max(1);
        self.lead = self.lead.saturating_add(weigh(time)).min(weigh(most));
        self.time.0 += time.0;
    }
}

/// A share for each part. A lone handler has none, and uses the loop's own two queues.
pub(crate) struct Shares<Task: 'static> {
    pub parts: Slots<Share<Task>>,
    /// How many tasks wait in all their queues.
    pub held: usize,
}

impl<Task> Shares<Task> {
    /// The part whose tasks run next.
    pub fn choose(&mut self) -> Option<usize> {
        let waiting = self.parts.iter().enumerate();
        let waiting = waiting.filter(|(_, it)| it.has_local_tasks() || it.batch.len() > 0);
        let (least, part) = waiting.map(|(part, it)| (it.lead, part)).min()?;
        self.parts.iter_mut().for_each(|it| it.lead = it.lead.saturating_sub(least));
        Some(part)
    }
}
