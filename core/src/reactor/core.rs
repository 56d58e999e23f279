//! All of a loop that does not depend on its handler's types, so that any part can reach it.

use super::budget::{Budget, BudgetSettings};
use super::keys::{Interest, Keys};
use super::selector::Selector;
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use crate::base::part::Routing;
use crate::inbox::queue::Shutdown;
use crate::inbox::signals::LoopState;
use crate::metrics::Metrics;
use core::any::Any;

/// `T` is the table of connections, of which the turn knows nothing. The platform comes last, so
/// that a context can hold all of it without naming the platform's type.
#[repr(C)]
pub(crate) struct Core<T, P: ?Sized> {
    pub keys: Keys,
    pub table: T,
    pub control: Control,
    pub platform: P,
}

/// What callbacks can change of the loop itself.
pub(crate) struct Control {
    pub budget: Budget,
    pub metrics: Metrics,
    /// As callbacks see it: the queues refuse from `Terminated` on.
    pub state: LoopState,
    /// A request to shut down that the turn has yet to act on.
    pub request: Option<Shutdown>,
    pub routing: Routing,
    #[cfg(any(feature = "std", feature = "log", feature = "defmt"))]
    pub reports: super::report_limit::ReportLimit,
    /// How an executor's wakers reach this loop.
    #[cfg(all(feature = "futures", feature = "std"))]
    pub remote: Option<alloc::sync::Arc<dyn crate::inbox::remote::Remote>>,
    #[cfg(feature = "network-status")]
    pub network: super::network::NetworkState,
}

impl Control {
    #[inline(always)]
    pub fn new(budget: &BudgetSettings) -> Self {
        Self {
            budget: Budget::new(budget),
            metrics: Metrics::ZERO,
            state: LoopState::NotStarted,
            request: None,
            routing: Routing::default(),
            #[cfg(any(feature = "std", feature = "log", feature = "defmt"))]
            reports: Default::default(),
            #[cfg(all(feature = "futures", feature = "std"))]
            remote: None,
            #[cfg(feature = "network-status")]
            network: Default::default(),
        }
    }
}

/// # Keeping the keys and the selector in step
impl<T, P: Selector + ?Sized> Core<T, P> {
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn set_interest(&mut self, key: Key, to: Interest) -> Result<(), Error> {
        let mark = self.keys.mark(key.0);
        if mark.interest != to {
            self.platform.set_interest(key, mark.interest, to)?;
            mark.interest = to;
        }
        Ok(())
    }

    pub fn register_raw(&mut self, source: &mut dyn Any, interest: Interest) -> Result<Id, Error> {
        let id = self.keys.issue_raw().ok_or(Error::Full)?;
        let key = Key::of(id);
        self.platform.attach(key, source).inspect_err(|_| self.keys.retire(id.index))?;
        // A source that the selector refuses must fail here, even if it starts with no interest.
        let first = if interest == Interest::NONE { Interest::READ } else { interest };
        self.set_interest(key, first)
            .and_then(|()| self.set_interest(key, interest))
            .inspect_err(|_| self.release_raw(key))?;
        Ok(id)
    }

    pub fn raw_key(&self, id: Id) -> Result<Key, Error> {
        let is_raw = self.keys.ids.is_live(id) && self.keys.is_raw(Key::of(id));
        is_raw.then_some(Key::of(id)).ok_or(Error::UnknownId)
    }

    pub fn release_raw(&mut self, key: Key) {
        // A source that cannot be unwatched is closed all the same.
        let _ = self.set_interest(key, Interest::NONE);
        self.platform.detach(key);
        self.keys.retire(key.0);
    }
}
