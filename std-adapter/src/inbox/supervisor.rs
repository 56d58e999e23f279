//! Catches a callback's panic, and shows other threads the running callback and the metrics.

use super::shared::{SharedInbox, lock};
use ioratio_core::port::Supervisor;
use ioratio_core::{Activity, Error, Id, Metrics};
use std::panic::{AssertUnwindSafe, catch_unwind};

impl<T> Supervisor for SharedInbox<T> {
    #[inline(always)]
    fn guard<R>(
        &self,
        activity: Activity,
        id: Option<Id>,
        callback: impl FnOnce() -> Result<R, Error>,
    ) -> Result<R, Error> {
        let outside = self.untyped.progress.enter(activity, id);
        // The loop's own state is whole between any two calls on the context.
        let result = catch_unwind(AssertUnwindSafe(callback)).unwrap_or(Err(Error::Panicked));
        self.untyped.progress.leave(outside);
        result
    }

    #[inline(always)]
    fn publish<'a>(&self, metrics: impl FnOnce() -> &'a Metrics) {
        let metrics = metrics();
        lock(&self.metrics).update(metrics);
    }
}
