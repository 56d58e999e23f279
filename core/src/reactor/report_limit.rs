//! Keeps the lines that report failures from flooding a terminal or a log.

use crate::base::time::{Instant, Nanos};

/// Ten lines may come at once, and after that one a second.
const BURST: u64 = 10;
const INTERVAL: Nanos = Nanos::millis(1000);

#[derive(Default)]
pub(crate) struct ReportLimit {
    /// When the lines so far would have been written, had they come one an interval.
    caught_up_at: Instant,
    skipped: u32,
}

impl ReportLimit {
    /// If a line may be written now, returns how many were skipped since the last.
    pub fn admit(&mut self, now: Instant) -> Option<u32> {
        if self.caught_up_at.since(now).0 > (BURST - 1) * INTERVAL.0 {
            self.skipped = self.skipped.saturating_add(1);
            return None;
        }
        self.caught_up_at = self.caught_up_at.max(now).after(INTERVAL);
        Some(core::mem::take(&mut self.skipped))
    }
}
