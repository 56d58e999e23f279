//! Whether a loop with nothing to do goes to sleep.

use crate::base::time::{Instant, Nanos};
use core::time::Duration;

/// What a loop does when it has no work. With work pending it never blocks.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub enum SelectStrategy {
    /// Sleep until something happens.
    #[default]
    Block,
    /// Keep polling for this long after the last work, then sleep. It trades a core for latency.
    BusyPoll(Duration),
    /// Sleep once the function returns true, and keep polling until then.
    Custom(fn(last_work: Instant, now: Instant) -> bool),
}

/// A strategy with its duration converted once, not in every turn.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Strategy {
    polling_time: Nanos,
    custom: Option<fn(Instant, Instant) -> bool>,
}

impl Strategy {
    pub const fn of(strategy: SelectStrategy) -> Self {
        let (polling_time, custom) = match strategy {
            SelectStrategy::Block => (Nanos::ZERO, None),
            SelectStrategy::BusyPoll(duration) => (Nanos::of(duration), None),
            SelectStrategy::Custom(may_block) => (Nanos::ZERO, Some(may_block)),
        };
        Self { polling_time, custom }
    }

    #[inline]
    pub(super) fn may_block(&self, last_work: Instant, now: Instant) -> bool {
        match self.custom {
            Some(may_block) => may_block(last_work, now),
            None => now.since(last_work) >= self.polling_time,
        }
    }
}
