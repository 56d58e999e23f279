//! A platform that has no connections, or whose loop does without them.

use super::transport::Transport;
use crate::base::error::Error;
use crate::base::id::Key;
use crate::base::time::Instant;
use crate::reactor::keys::Interest;
use crate::reactor::selector::{Clock, Selected, Selection, Selector};
use core::any::Any;
use core::ops::{Deref, DerefMut};

/// The platform of [`EventLoop::without_channels`](crate::EventLoop::without_channels): a selector,
/// and no transport.
#[derive(Debug)]
pub struct SelectorOnly<S>(pub(crate) S);

impl<S: Selector> Transport for SelectorOnly<S> {
    fn has_connections() -> bool {
        false
    }

    fn parts(&mut self) -> [Option<&mut dyn Any>; 2] {
        [Some(&mut self.0), None]
    }
}

impl<S: Selector> Clock for SelectorOnly<S> {
    fn now(&self) -> Instant {
        self.0.now()
    }
}

impl<S: Selector> Selector for SelectorOnly<S> {
    fn select(&mut self, selection: &mut Selection<'_>) -> Result<Selected, Error> {
        self.0.select(selection)
    }

    fn attach(&mut self, key: Key, source: &mut dyn Any) -> Result<(), Error> {
        self.0.attach(key, source)
    }

    fn set_interest(&mut self, key: Key, from: Interest, to: Interest) -> Result<(), Error> {
        self.0.set_interest(key, from, to)
    }

    fn detach(&mut self, key: Key) {
        self.0.detach(key);
    }

    fn rebuild(&mut self) -> Result<(), Error> {
        self.0.rebuild()
    }

    fn pause(&mut self, deadline: Instant) {
        self.0.pause(deadline);
    }

    #[cfg(feature = "std")]
    fn report(&self, line: core::fmt::Arguments<'_>) {
        self.0.report(line);
    }

    fn deadline(&mut self) -> Option<Instant> {
        self.0.deadline()
    }
}

impl<S> Deref for SelectorOnly<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.0
    }
}

impl<S> DerefMut for SelectorOnly<S> {
    fn deref_mut(&mut self) -> &mut S {
        &mut self.0
    }
}
