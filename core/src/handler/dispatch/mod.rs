//! The dispatcher: the only code that calls a handler, and what it does when a callback fails.

mod client;
mod connections;

use super::context::Scope;
use super::{Context, Handler};
use crate::base::error::Error;
use crate::base::failure::{Activity, Failure};
use crate::base::part::{PartPath, Routing};
use crate::base::slots::Slots;
use crate::connection::memory::Memory;
use crate::connection::room::Buffer;
use crate::connection::table::Table;
use crate::connection::transport::Transport;
use crate::reactor::supervisor::Supervisor;
use core::ops::{Deref, Range};

type Resources<H, P, L> =
    crate::reactor::client::Resources<<H as Handler>::Task, <H as Handler>::Timer, Table, P, L>;

/// A handler, and what is lent to its callbacks.
pub(crate) struct Dispatcher<H: Handler> {
    pub handler: H,
    pub states: Slots<Option<H::State>>,
    pub memory: Buffer,
}

impl<H: Handler> Dispatcher<H> {
    #[inline(always)]
    pub fn split<'a, P: Transport, L: Deref>(
        &'a mut self,
        resources: &'a mut Resources<H, P, L>,
    ) -> (Callbacks<'a, H, L::Target>, Context<'a, H>) {
        let (callbacks, cx, _) = self.lend(resources, 0..0);
        (callbacks, cx)
    }

    /// The same, with a range of the transport's bytes for the callback.
    #[inline(always)]
    fn lend<'a, P: Transport, L: Deref>(
        &'a mut self,
        resources: &'a mut Resources<H, P, L>,
        range: Range<usize>,
    ) -> (Callbacks<'a, H, L::Target>, Context<'a, H>, &'a [u8]) {
        let (bytes, memory) = Memory::lending(&mut self.memory, range);
        let scope = Scope::Loop(&mut resources.queues, &mut self.states);
        let callbacks = Callbacks { handler: &mut self.handler, supervisor: &*resources.inbox };
        (callbacks, Context { core: &mut resources.core, memory, scope }, bytes)
    }
}

pub(crate) struct Callbacks<'a, H, L: ?Sized> {
    pub handler: &'a mut H,
    pub supervisor: &'a L,
}

impl<H: Handler, L: Supervisor + ?Sized> Callbacks<'_, H, L> {
    /// Says which part the next callback is for.
    #[inline(always)]
    fn address(&self, cx: &mut Context<H>, part: PartPath) {
        if H::NESTING > 0 {
            cx.core.control.routing = Routing::to(part);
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
            self.report(cx, cx.core.control.routing.running, Failure { activity, id: None, error });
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
        H::NESTING > 0
            && cx.core.control.routing.rest().map(|it| cx.core.control.routing = it).is_some()
    }

    /// Tells `part` of a failure, and leaves the routing as it was.
    #[inline]
    fn report(&mut self, cx: &mut Context<H>, part: PartPath, failure: Failure) {
        cx.core.control.metrics.failures = cx.core.control.metrics.failures.wrapping_add(1);
        let routing = cx.core.control.routing;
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
            cx.core.control.routing = routing;
        }
    }
}
