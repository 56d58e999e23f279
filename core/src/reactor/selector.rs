//! What the loop needs from a platform.

use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::inbox::signals::InboxSignals;
use crate::reactor::keys::{Interest, Keys, Ready};
use core::any::Any;

/// A monotonic clock.
pub trait Clock {
    /// The time now. It never goes back.
    fn now(&self) -> Instant;
}

/// Marks a platform's own type as something that its selector can take in.
pub trait Source: Any {}

/// Waits for sources to become ready.
///
/// The contract, for every platform:
///
/// - Readiness is level-triggered: a key is reported by every select for as long as it is ready
///   for something in its interest. With no interest it is silent, even after a hang-up.
/// - When more keys are ready than fit, later selects start with those left out.
/// - A wait ends, or does not begin, once [`Selection::is_woken`] is true. The function given to
///   [`Inbox::waking_with`](crate::Inbox::waking_with) is called when that happens.
/// - A new key has no interest, and the loop sets it back to none before it detaches the key.
pub trait Selector: Clock + Any {
    /// Waits as long as [`Selection::wait`] allows, and adds the ready keys. A wait for a
    /// deadline must be computed from a fresh reading of the clock.
    fn select(&mut self, selection: &mut Selection<'_>) -> Result<Selected, Error>
    where
        Self: Sized;

    /// Takes a raw source in under `key`. `source` is an `Option` of some [`Source`]; a type of
    /// another platform is [`Error::Unsupported`].
    fn attach(&mut self, key: Key, source: &mut dyn Any) -> Result<(), Error>;

    /// Changes what `key` is watched for. The two interests differ.
    fn set_interest(&mut self, key: Key, from: Interest, to: Interest) -> Result<(), Error>;

    /// Lets go of the source under `key`, and closes it.
    fn detach(&mut self, key: Key);

    /// Replaces a selector that has gone wrong. Sources stay attached and wake-ups keep working,
    /// but every interest is none; the loop then sets them again. On an error nothing changes.
    fn rebuild(&mut self) -> Result<(), Error>
    where
        Self: Sized,
    {
        Ok(())
    }

    /// Sleeps until `deadline`, a few milliseconds ahead, without the means that keep failing. A
    /// selector whose [`select`](Self::select) can fail must provide it.
    fn pause(&mut self, deadline: Instant)
    where
        Self: Sized,
    {
        let _ = deadline;
    }

    /// Shows the operator one line about a failure. By default it goes to standard error.
    #[cfg(feature = "std")]
    fn report(&self, line: core::fmt::Arguments<'_>) {
        std::eprintln!("{line}");
    }

    /// When the platform itself next needs a select, for a host that does the sleeping.
    fn deadline(&mut self) -> Option<Instant>
    where
        Self: Sized,
    {
        None
    }
}

/// How long a select may wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Wait {
    /// Not at all.
    Poll,
    /// Until this time, which may have passed.
    Until(Instant),
    /// Without limit.
    Forever,
}

/// How a select ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Selected {
    /// By readiness, a wake-up or the deadline. If the loop finds none of those, it counts an
    /// early return, and too many in a row rebuild the selector.
    Normally,
    /// Perhaps early, for a harmless reason such as a signal or an unrelated interrupt.
    Interrupted,
}

/// One select: how long it may wait, and where its ready keys go.
pub struct Selection<'a> {
    pub(super) wait: Wait,
    pub(super) keys: &'a mut Keys,
    pub(super) signals: &'a InboxSignals,
    /// Kept here, so that a platform with no sources visibly leaves it false and links no serving.
    pub(super) found: bool,
    #[cfg(feature = "network-status")]
    pub(super) network: Option<crate::NetworkStatus>,
}

impl Selection<'_> {
    /// How long to wait if nothing is ready.
    #[inline]
    pub fn wait(&self) -> Wait {
        self.wait
    }

    /// Reports a key. Several reports of one key merge, an empty set counts as readable, and
    /// directions outside the key's interest are ignored. Returns false if it did not fit.
    #[inline]
    pub fn add(&mut self, key: Key, ready: Ready) -> bool {
        let fits = self.keys.list(key, ready);
        self.found = self.keys.listed_len() > 0;
        fits
    }

    /// Reports that the network's status has changed. The select must not wait after that.
    #[cfg(feature = "network-status")]
    #[inline]
    pub fn set_network(&mut self, status: crate::NetworkStatus) {
        self.network = Some(status);
    }

    /// Whether nothing has been reported.
    #[inline]
    pub fn is_empty(&self) -> bool {
        #[cfg(feature = "network-status")]
        if self.network.is_some() {
            return false;
        }
        !self.found
    }

    /// Whether a sender wants the loop awake.
    #[inline]
    pub fn is_woken(&self) -> bool {
        self.signals.has_urgent()
    }
}

impl core::fmt::Debug for Selection<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Selection").field("wait", &self.wait).finish_non_exhaustive()
    }
}
