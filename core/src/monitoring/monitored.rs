//! A handler and an endpoint that can read it.

use super::{MetricsEndpoint, MetricsPage};
use crate::base::error::Error;
use crate::base::id::Id;
use crate::base::part::OneOf;
use crate::handler::compose::Wrapper;
use crate::handler::{Context, Handler};

/// The tuple of a handler, as part 0, and a [`MetricsEndpoint`], as part 1, whose function is lent
/// the handler. So counters can be plain fields. See the [module](super) for an example.
pub struct Monitored<H, F = fn(&H, &mut MetricsPage<'_>)> {
    parts: (H, MetricsEndpoint),
    fill: F,
}

impl<H: Handler, F: FnMut(&H, &mut MetricsPage<'_>)> Monitored<H, F> {
    /// `handler`, with an endpoint whose text `fill` writes.
    pub const fn new(handler: H, fill: F) -> Self {
        // The callbacks that would call the endpoint's own function are taken over below.
        Self { parts: (handler, MetricsEndpoint::new(|_| {})), fill }
    }

    /// The handler.
    pub fn handler(&self) -> &H {
        &self.parts.0
    }

    /// The handler.
    pub fn handler_mut(&mut self) -> &mut H {
        &mut self.parts.0
    }
}

impl<H: Handler, F: FnMut(&H, &mut MetricsPage<'_>)> Wrapper for Monitored<H, F> {
    type Inner = (H, MetricsEndpoint);

    #[inline]
    fn inner(&mut self) -> &mut Self::Inner {
        &mut self.parts
    }

    #[inline(always)]
    fn on_read(
        &mut self,
        cx: &mut Context<Self::Inner>,
        id: Id,
        state: &mut OneOf<H::State, ()>,
        bytes: &[u8],
    ) -> Result<usize, Error> {
        let (OneOf::Part1(()), (handler, endpoint)) = (&state, &mut self.parts) else {
            return self.parts.on_read(cx, id, state, bytes);
        };
        endpoint.clients.get(id)?.read(cx, bytes, &mut |page| (self.fill)(handler, page))
    }

    fn on_writability(
        &mut self,
        cx: &mut Context<Self::Inner>,
        id: Id,
        state: &mut OneOf<H::State, ()>,
        writable: bool,
    ) -> Result<(), Error> {
        let (OneOf::Part1(()), true, (handler, endpoint)) = (&state, writable, &mut self.parts)
        else {
            return self.parts.on_writability(cx, id, state, writable);
        };
        endpoint.clients.get(id)?.send(cx, &mut |page| (self.fill)(handler, page))
    }
}

impl<H: core::fmt::Debug, F> core::fmt::Debug for Monitored<H, F> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_tuple("Monitored").field(&self.parts.0).finish()
    }
}
