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
use crate::base::error::Error;
use crate::channel::ChannelSet;
use crate::reactor::agenda::{Agenda, Control};
use crate::reactor::registry::Registry;

/// Everything that a callback can do: submit tasks, arm timers, and open, write to, pause or close
/// any connection.
pub struct Context<'a, H: Handler> {
    pub(super) control: &'a mut Control,
    scope: Scope<'a, H::Task, H::Timer, H::State>,
    io: Io<'a, H::State>,
}

pub(crate) enum Io<'a, State> {
    /// A loop with no connections.
    Raw(Registry<'a>),
    /// A state is absent while it is lent to a callback. A part finds its states through its scope.
    Channels(ChannelSet<'a>, &'a mut [Option<State>]),
}

impl<State> Io<'_, State> {
    /// The same selector and channels with no states, and the states apart.
    #[inline(always)]
    fn split<Other>(&mut self) -> (Io<'_, Other>, &mut [Option<State>]) {
        match self {
            Self::Raw(Registry { keys, selector }) => {
                (Io::Raw(Registry { keys, selector: &mut **selector }), &mut [])
            }
            Self::Channels(channels, states) => {
                (Io::Channels(channels.reborrow(), &mut []), states)
            }
        }
    }
}

impl<'a, H: Handler> Context<'a, H> {
    /// The context of a loop's handler as a whole.
    #[inline(always)]
    pub(crate) fn new(agenda: &'a mut Agenda<H::Task, H::Timer>, io: Io<'a, H::State>) -> Self {
        Self { control: &mut agenda.control, scope: Scope::Loop(&mut agenda.queues), io }
    }

    #[inline(always)]
    pub(crate) fn channels(&mut self) -> Result<&mut ChannelSet<'a>, Error> {
        match &mut self.io {
            Io::Raw(_) => Err(Error::Unsupported),
            Io::Channels(channels, _) => Ok(channels),
        }
    }

    #[inline(always)]
    pub(super) fn registry(&mut self) -> Registry<'_> {
        match &mut self.io {
            Io::Raw(registry) => Registry { keys: registry.keys, selector: registry.selector },
            Io::Channels(channels, _) => {
                let Registry { keys, selector } = channels.registry();
                Registry { keys, selector }
            }
        }
    }
}

impl<H: Handler> core::fmt::Debug for Context<'_, H> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Context").field("state", &self.control.state).finish_non_exhaustive()
    }
}
