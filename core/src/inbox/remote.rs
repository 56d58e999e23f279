//! What an executor needs of its loop between callbacks, whatever the loop's task type.

use super::signals::{InboxSignals, Pending};
use core::panic::Location;

/// The part of an inbox that holds no task, and so can go to any thread inside a waker.
pub trait Remote: Send + Sync {
    /// The loop's signals.
    fn signals(&self) -> &InboxSignals;

    /// As [`AnyInbox::wake`](super::any::AnyInbox::wake).
    fn wake(&self);

    /// The running callback is about to poll the future that was spawned there.
    fn note_poll(&self, _origin: &'static Location<'static>) {}

    /// Whether the loop's clock is the machine's, counted from [`Instant::origin`](crate::Instant::origin).
    fn has_real_clock(&self) -> bool {
        true
    }

    /// Has the loop's executors look for futures that were woken, taking no lock.
    fn wake_futures(&self) {
        if self.signals().announce(Pending::FUTURES) {
            self.wake();
        }
    }
}

/// For a simulated loop, which looks at its signals before it sleeps, and shares its thread with every sender.
impl Remote for InboxSignals {
    fn signals(&self) -> &InboxSignals {
        self
    }

    fn wake(&self) {}

    fn has_real_clock(&self) -> bool {
        false
    }
}
