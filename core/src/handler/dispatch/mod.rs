//! The dispatcher: the only code that calls a handler.
//!
//! [`client`] has the callbacks that the turn finds, [`visits`] takes each connection through its
//! steps, and [`events`] turns what those find into callbacks. This file has what all of them share:
//! making a context, and what follows when a callback fails.

mod client;
mod events;
mod visits;

use super::context::Scope;
use super::{Context, Handler};
use crate::base::error::Error;
use crate::base::failure::{Activity, Failure};
use crate::base::id::Id;
use crate::base::part::{PartPath, Routing};
use crate::base::slots::Slots;
use crate::connection::Core;
use crate::connection::memory::Memory;
use crate::connection::room::Buffer;
use crate::connection::transport::Transport;
use crate::inbox::any::AnyInbox;
use crate::reactor::supervisor::Supervisor;
use crate::reactor::turn::Reactor;
use core::marker::PhantomData;
use core::ops::{Deref, Range};

/// A handler, and what is lent to its callbacks.
pub(crate) struct Dispatcher<H: Handler, P, L> {
    pub handler: H,
    states: Slots<Option<H::State>>,
    memory: Buffer,
    platform_and_inbox: PhantomData<(P, L)>,
}

impl<H: Handler, P, L> Dispatcher<H, P, L> {
    pub fn new(handler: H, states: Slots<Option<H::State>>, memory: Buffer) -> Self {
        Self { handler, states, memory, platform_and_inbox: PhantomData }
    }
}

impl<H, P, L> Reactor<Dispatcher<H, P, L>>
where
    H: Handler,
    P: Transport,
    L: Deref<Target: AnyInbox<Task = H::Task> + Supervisor>,
{
    #[inline(always)]
    pub fn split(&mut self) -> (&mut H, Context<'_, H>) {
        let Dispatcher { handler, states, memory, .. } = &mut self.client;
        let (memory, scope) = (Memory::new(memory), Scope::Loop(&mut self.queues, states));
        (handler, Context { core: &mut self.core, memory, scope })
    }

    /// The engine, and the bytes of its transport.
    #[inline(always)]
    fn engine(&mut self) -> (&mut Core<P>, Memory<'_>) {
        (&mut self.core, Memory::new(&mut self.client.memory))
    }

    /// Runs a callback, with a range of the transport's bytes. A panic comes back as an error.
    #[inline(always)]
    fn call<R>(
        &mut self,
        activity: Activity,
        id: Option<Id>,
        lent: Range<usize>,
        callback: impl FnOnce(&mut H, &mut Context<H>, &[u8]) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let Self { core, queues, inbox, client, .. } = self;
        inbox.guard(
            activity,
            id,
            #[inline(always)]
            move || {
                let (bytes, memory) = Memory::lending(&mut client.memory, lent);
                let scope = Scope::Loop(queues, &mut client.states);
                callback(&mut client.handler, &mut Context { core, memory, scope }, bytes)
            },
        )
    }

    /// Says which part the next callback is for.
    #[inline(always)]
    fn address(&mut self, part: PartPath) {
        if H::NESTING > 0 {
            self.core.control.routing = Routing::to(part);
        }
    }

    /// Addresses the parts behind the one that has just failed. Returns whether there are any.
    #[cold]
    fn address_the_rest(&mut self) -> bool {
        let routing = &mut self.core.control.routing;
        H::NESTING > 0 && routing.rest().map(|rest| *routing = rest).is_some()
    }

    /// Runs a callback that belongs to no connection, and reports it if it fails.
    #[inline(always)]
    fn run(
        &mut self,
        activity: Activity,
        callback: impl FnOnce(&mut H, &mut Context<H>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let result = self.call(
            activity,
            None,
            0..0,
            #[inline(always)]
            |handler, cx, _| callback(handler, cx),
        );
        result.inspect_err(|&error| {
            self.report(self.core.control.routing.running, Failure { activity, id: None, error });
        })
    }

    /// Runs a callback for `part` and all inside it. A failure or a panic of one part unwinds the
    /// whole call, so it is made again for the parts behind that one. Returns the first error.
    fn run_for_each(
        &mut self,
        part: PartPath,
        activity: Activity,
        callback: impl Fn(&mut H, &mut Context<H>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.address(part);
        let mut first = Ok(());
        while let Err(error) = self.run(activity, &callback) {
            first = first.and(Err(error));
            if !self.address_the_rest() {
                break;
            }
        }
        first
    }

    /// Tells `part` of a failure, and leaves the routing as it was.
    #[cold]
    fn report(&mut self, part: PartPath, failure: Failure) {
        let control = &mut self.core.control;
        control.metrics.failures = control.metrics.failures.wrapping_add(1);
        let routing = control.routing;
        self.address(part);
        let tell = |handler: &mut H, cx: &mut Context<H>, _: &[u8]| {
            handler.on_failure(cx, failure);
            Ok(())
        };
        // A failure of this one has nowhere to go.
        while self.call(Activity::Failure, failure.id, 0..0, tell).is_err()
            && self.address_the_rest()
        {}
        if H::NESTING > 0 {
            self.core.control.routing = routing;
        }
    }
}
