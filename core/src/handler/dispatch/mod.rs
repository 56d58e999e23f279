//! The dispatcher: the only code that calls a handler, and what it does when a callback fails.

mod channels;
mod client;
mod offer;

use self::channels::ChannelDispatcher;
pub(crate) use self::client::Dispatcher;

use super::{Context, Handler};
use crate::base::error::Error;
use crate::base::failure::{Activity, Failure};
use crate::base::id::Id;
use crate::base::part::{PartPath, Routing};
use crate::channel::event::{Datagram, Event};
use crate::reactor::supervisor::Supervisor;

pub(crate) struct Callbacks<'a, H, L: ?Sized> {
    pub handler: &'a mut H,
    pub supervisor: &'a L,
}

impl<H: Handler, L: Supervisor + ?Sized> Callbacks<'_, H, L> {
    /// Says which part the next callback is for.
    #[inline(always)]
    fn address(&self, cx: &mut Context<H>, part: PartPath) {
        if H::NESTING > 0 {
            cx.control.routing = Routing::to(part);
        }
    }

    /// Runs a callback that belongs to no connection, and reports it if it fails.
    #[inline(always)]
    fn run(
        &mut self,
        cx: &mut Context<H>,
        activity: Activity,
        callback: impl FnOnce(&mut H, &mut Context<H>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.supervisor.guard(activity, None, || callback(self.handler, cx)).inspect_err(|&error| {
            self.report(cx, cx.control.routing.running, Failure { activity, id: None, error });
        })
    }

    /// Runs a callback for `part` and all inside it. A failure or a panic of one part unwinds the
    /// whole call, so it is made again for the parts behind that one. Returns the first error.
    #[inline(always)]
    fn run_for_each(
        &mut self,
        cx: &mut Context<H>,
        part: PartPath,
        activity: Activity,
        callback: impl Fn(&mut H, &mut Context<H>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.address(cx, part);
        let first = self.run(cx, activity, &callback);
        let mut last = first;
        while last.is_err() && Self::address_the_rest(cx) {
            last = self.run(cx, activity, &callback);
        }
        first
    }

    #[inline(always)]
    fn address_the_rest(cx: &mut Context<H>) -> bool {
        H::NESTING > 0 && cx.control.routing.rest().map(|it| cx.control.routing = it).is_some()
    }

    /// Tells `part` of a failure, and leaves the routing as it was.
    #[inline]
    fn report(&mut self, cx: &mut Context<H>, part: PartPath, failure: Failure) {
        cx.control.metrics.failures = cx.control.metrics.failures.wrapping_add(1);
        let routing = cx.control.routing;
        self.address(cx, part);
        let mut tell = |cx: &mut Context<H>| {
            self.supervisor.guard(Activity::Failure, failure.id, || {
                self.handler.on_failure(cx, failure);
                Ok(())
            })
        };
        // A failure of this one has nowhere to go.
        while tell(cx).is_err() && Self::address_the_rest(cx) {}
        if H::NESTING > 0 {
            cx.control.routing = routing;
        }
    }
}

/// Calls the callback for a connection's event. Returns how many bytes of a read it took.
#[inline(always)]
fn call<H: Handler>(
    handler: &mut H,
    cx: &mut Context<H>,
    id: Id,
    slot: &mut Option<H::State>,
    event: Event,
    bytes: &[u8],
) -> Result<usize, Error> {
    match (event, slot.as_mut()) {
        (Event::Accept(accepted), _) => *slot = Some(handler.on_accept(cx, accepted)?),
        (Event::Close(cause), _) => {
            if let Some(state) = slot.take() {
                handler.on_close(cx, id, state, cause);
            }
        }
        (_, None) => {}
        (Event::Read(_), Some(state)) => return offer::call_on_read(handler, cx, id, state, bytes),
        (Event::Connect, Some(state)) => handler.on_connect(cx, id, state)?,
        (Event::End(_), Some(state)) => handler.on_end(cx, id, state, bytes)?,
        #[cfg(feature = "std")]
        (Event::Exit(status), Some(state)) => {
            cx.close(id)?;
            handler.on_exit(cx, id, state, status)?;
        }
        (Event::Handshake, Some(state)) => handler.on_handshake(cx, id, state)?,
        #[cfg(feature = "names")]
        (Event::Resolve, Some(state)) => {
            let found = cx.channels()?.addresses_found(crate::base::id::Key::of(id));
            handler.on_resolve(cx, id, state, found.as_slice())?;
        }
        (Event::Readable, Some(state)) => handler.on_readable(cx, id, state)?,
        (Event::HangUp, Some(state)) => handler.on_hang_up(cx, id, state)?,
        (Event::Datagram(received), Some(state)) => {
            handler.on_datagram(cx, id, state, Datagram::new(bytes, received))?;
        }
        (Event::Writability(writable), Some(state)) => {
            handler.on_writability(cx, id, state, writable)?;
        }
        (Event::Drained, Some(state)) => handler.on_drained(cx, id, state)?,
        (Event::Idle(kind), Some(state)) => handler.on_idle(cx, id, state, kind)?,
    }
    Ok(0)
}
