//! The select, and the guard against a selector that fails or spins.

use super::Reactor;
use super::time::TurnTime;
use crate::base::error::Error;
use crate::base::failure::{Activity, Failure};
use crate::base::id::Key;
use crate::base::log::log;
use crate::base::part::PartPath;
use crate::base::time::{Instant, Nanos};
use crate::inbox::any::AnyInbox;
use crate::inbox::signals::Pending;
use crate::reactor::client::Client;
use crate::reactor::keys::Interest;
use crate::reactor::selector::{Clock, Selected, Selection, Selector, Wait};
use core::mem;

/// A blocking select that finds I/O sooner than this did not sleep.
const SHORTEST_SLEEP: Nanos = Nanos::micros(50);
/// How long a selector that keeps failing is left alone.
const RETRY_PAUSE: Nanos = Nanos::millis(100);
/// Nothing can wake the loop during that pause, so it looks at its inbox this often.
const INBOX_POLL_PERIOD: Nanos = Nanos::millis(5);

pub(super) struct SpinGuard {
    early_returns: u32,
    /// A rebuild has not yet been followed by a select that worked.
    awaits_success: bool,
    retry_at: Instant,
}

impl Default for SpinGuard {
    fn default() -> Self {
        Self { early_returns: 0, awaits_success: false, retry_at: Instant::NEVER }
    }
}

impl SpinGuard {
    #[inline]
    pub fn retry_at(&self) -> Instant {
        self.retry_at
    }
}

impl<C: Client> Reactor<C> {
    /// Lists the keys that are ready, and takes what the inbox has announced.
    #[inline]
    pub(super) fn select(&mut self, longest_wait: Nanos) -> TurnTime {
        let (mut deadline, previous_reading) = (self.next_deadline(), self.now);
        let flush_was_waiting =
            deadline == Instant::ZERO && C::next_deadline(self) == Instant::ZERO;
        // A loop that is already marked asleep has been woken if anything was sent since.
        let blocks = longest_wait != Nanos::ZERO
            && self.is_idle(deadline)
            && (self.asleep || self.try_sleep());
        if !blocks || longest_wait != Nanos::FOREVER {
            self.now = self.core.platform.now();
            deadline = deadline.min(self.now.after(longest_wait));
        }
        let wait = match deadline.unless_never() {
            _ if !blocks => Wait::Poll,
            Some(deadline) => Wait::Until(deadline),
            None => Wait::Forever,
        };

        let (result, io_is_ready) = self.wait(wait, deadline);

        let arrived = self.inbox.signals().wake_up();
        self.pending.insert(arrived);
        // A poll that found a key is I/O time, so the reading before it stays the latest.
        if blocks || !io_is_ready {
            self.now = self.core.platform.now();
        }
        self.queues.timers.begin_turn(self.now);
        if mem::take(&mut self.asleep) {
            self.core.control.metrics.wake_ups += u64::from(arrived.has(Pending::URGENT));
            // A loop that had time to sleep is not saturated, so tasks owe I/O nothing.
            if !io_is_ready || self.now.since(previous_reading) >= SHORTEST_SLEEP {
                self.core.control.budget.forgive();
            }
        }

        match result {
            Ok(Selected::Interrupted) => {}
            Ok(_) if blocks && !io_is_ready && arrived.is_empty() && self.now < deadline => {
                self.count_early_return();
            }
            Ok(_) => self.spin_guard = SpinGuard::default(),
            Err(error) => self.recover(Some(error)),
        }
        let mut time = TurnTime::new(io_is_ready, flush_was_waiting, previous_reading);
        time.woke_for_tasks_alone =
            blocks && !io_is_ready && arrived == Pending::TASKS && self.now < deadline;
        time
    }

    /// Returns how the select ended, and whether it found a key.
    #[inline]
    fn wait(&mut self, wait: Wait, deadline: Instant) -> (Result<Selected, Error>, bool) {
        if self.spin_guard.retry_at() != Instant::NEVER {
            let now = self.core.platform.now();
            if now < self.spin_guard.retry_at {
                if wait != Wait::Poll {
                    self.core.platform.pause(deadline.min(now.after(INBOX_POLL_PERIOD)));
                }
                return (Ok(Selected::Interrupted), false);
            }
            self.spin_guard.retry_at = Instant::NEVER;
        }
        let signals = self.inbox.signals();
        let mut selection = Selection {
            wait,
            keys: &mut self.core.keys,
            signals,
            found: false,
            #[cfg(feature = "network-status")]
            network: None,
        };
        let result = self.core.platform.select(&mut selection);
        #[cfg(feature = "network-status")]
        self.core.control.network.note(selection.network);
        (result, selection.found)
    }

    fn count_early_return(&mut self) {
        let guard = &mut self.spin_guard;
        guard.early_returns = guard.early_returns.saturating_add(1);
        if guard.early_returns == self.settings.rebuild_after {
            log!(warn, "the selector returned early {} times in a row", guard.early_returns);
            self.recover(None);
        }
    }

    #[cold]
    fn recover(&mut self, cause: Option<Error>) {
        let rebuilt = self.core.platform.rebuild();
        if rebuilt.is_ok() {
            log!(warn, "rebuilt the selector");
            let metrics = &mut self.core.control.metrics;
            metrics.rebuilds = metrics.rebuilds.wrapping_add(1);
            self.watch_everything_again();
        }
        self.spin_guard.early_returns = 0;
        if mem::replace(&mut self.spin_guard.awaits_success, true) || rebuilt.is_err() {
            self.spin_guard.retry_at = self.now.after(RETRY_PAUSE);
        }
        for error in [cause, rebuilt.err()].into_iter().flatten() {
            let failure = Failure { activity: Activity::Select, id: None, error };
            C::report(self, PartPath::ROOT, failure);
        }
    }

    /// The first pass runs no callback, since until it ends the table and the selector disagree.
    fn watch_everything_again(&mut self) {
        let core = &mut self.core;
        for key in (0..core.keys.ids.reach()).map(Key) {
            let interest = mem::take(&mut core.keys.mark(key.0).interest);
            if core.set_interest(key, interest).is_err() {
                core.keys.note_lost(key);
            }
        }
        for key in (0..core.keys.ids.reach()).map(Key) {
            let core = &mut self.core;
            let lost = core.keys.take_lost(key);
            if let Some(id) = core.keys.ids.at(key.0).filter(|_| lost) {
                // There is no room to keep a cause for every key, so ask for it again.
                let cause = core.set_interest(key, Interest::BOTH).err();
                C::lose(self, id, cause.unwrap_or(Error::Exhausted));
            }
        }
    }
}
