//! The little that an executor needs of the context beyond what any handler has.

use super::Context;
use crate::handler::Handler;
#[cfg(feature = "std")]
use {crate::inbox::remote::Remote, alloc::sync::Arc};

impl<H: Handler> Context<'_, H> {
    #[inline]
    pub(crate) fn count_poll(&mut self) {
        self.core.control.metrics.polls += 1;
    }

    /// Whether a task that is submitted now would run next, with no clock reading first. If so, the
    /// loop counts that task as run, and the caller must do its work instead of submitting it.
    #[inline]
    pub(crate) fn claim_next_task(&mut self) -> bool {
        let is_next = self.core.control.budget.left_in_stride > 0 && self.scope.tasks_held() == 0;
        self.core.control.budget.left_in_stride -= u32::from(is_next);
        is_next
    }

    /// The task that is running must not make the stride grow.
    pub(crate) fn hold_stride(&mut self) {
        let pace = &mut self.core.control.budget.pace;
        pace.hold = pace.hold.max(1);
    }

    /// For the adapter that builds the loop.
    #[cfg(feature = "std")]
    pub fn set_remote(&mut self, remote: Arc<dyn Remote>) {
        self.core.control.remote = Some(remote);
    }

    #[cfg(feature = "std")]
    pub(crate) fn remote(&self) -> Option<Arc<dyn Remote>> {
        self.core.control.remote.clone()
    }
}
