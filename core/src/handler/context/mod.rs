//! The context: everything that a callback can do.

mod connections;
#[cfg(feature = "futures")]
mod executor;
#[cfg(any(feature = "names", feature = "network-status"))]
mod network;
mod opening;
mod parts;
mod reports;
mod scheduling;
mod scope;
#[cfg(feature = "std")]
mod system;
#[cfg(feature = "tls")]
mod tls;

pub(crate) use self::scope::Scope;

use super::Handler;
use crate::connection::Core;
use crate::connection::memory::Memory;

/// Everything that a callback can do: submit tasks, arm timers, and open, write to, pause or close
/// any connection.
pub struct Context<'a, H: Handler> {
    pub(crate) core: &'a mut Core,
    /// The transport's bytes, but for those that are lent to the running callback.
    pub(crate) memory: Memory<'a>,
    pub(super) scope: Scope<'a, H::Task, H::Timer, H::State>,
}

impl<H: Handler> core::fmt::Debug for Context<'_, H> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Context").field("state", &self.core.control.state).finish_non_exhaustive()
    }
}
