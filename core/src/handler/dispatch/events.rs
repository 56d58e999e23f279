//! Turns the events of a connection or a raw source into callbacks.

use super::Dispatcher;
use crate::base::error::Error;
use crate::base::failure::{Activity, Failure};
use crate::base::id::{Id, Key};
use crate::base::part::PartPath;
use crate::connection::event::{Datagram, Event};
use crate::connection::step::Visit;
use crate::connection::transport::Transport;
use crate::handler::{Context, Handler};
use crate::inbox::any::AnyInbox;
use crate::reactor::keys::Ready;
use crate::reactor::supervisor::Supervisor;
use crate::reactor::turn::Reactor;
use core::ops::{Deref, Range};

impl<H, P, L> Reactor<Dispatcher<H, P, L>>
where
    H: Handler,
    P: Transport,
    L: Deref<Target: AnyInbox<Task = H::Task> + Supervisor>,
{
    /// Fetches input once, and tells the handler what that has found. `woken_by` is the connection
    /// that it was blocked on, if this is its turn there.
    #[inline(never)]
    pub(super) fn read(&mut self, id: Id, visit: &mut Visit, woken_by: Option<Key>) {
        let (core, memory) = &mut self.engine();
        match core.next_input(Key::of(id), visit, memory) {
            Some(Event::Read(bytes)) => self.offer(id, bytes, woken_by),
            Some(event) => self.tell(id, event),
            None => {}
        }
    }

    /// Calls `on_read` for as long as it takes bytes.
    #[inline(always)]
    fn offer(&mut self, id: Id, bytes: Range<usize>, woken_by: Option<Key>) {
        let (key, mut rest) = (Key::of(id), bytes.clone());
        loop {
            let result = self.call_with_state(
                id,
                Activity::Read,
                rest.clone(),
                #[inline(always)]
                move |handler, cx, state, bytes| match state {
                    Some(state) => handler.on_read(cx, id, state, bytes),
                    None => Ok(0),
                },
            );
            match result {
                Ok(taken @ 1..) if taken <= rest.end - rest.start => rest.start += taken,
                Ok(0) => break,
                Ok(_) => break self.fail(id, Activity::Read, Error::InvalidArgument),
                Err(Error::Untaken) if self.core.table.will_offer_again(key) => break,
                // With no reason to expect room later, the frame would run again for each new byte.
                Err(Error::Untaken) => break self.fail(id, Activity::Read, Error::Full),
                Err(error) => break self.fail(id, Activity::Read, error),
            }
            if rest.is_empty() || !self.core.table.record(key).takes_offers() {
                break;
            }
        }
        let (taken, (core, memory)) = (rest.start - bytes.start, &mut self.engine());
        core.finish_offer(key, bytes, taken, woken_by, memory);
    }

    /// Acts on any other event.
    #[inline(never)]
    pub(super) fn tell(&mut self, mut id: Id, event: Event) {
        let ((activity, lent), owner) = (event.activity_and_bytes(), self.owner(id));
        match event {
            Event::Unwatchable(error) => return self.lose(id, error),
            Event::Fault(error) => {
                return self.report(owner, Failure { activity, id: Some(id), error });
            }
            // The loop itself decided on these, and a handler need not look at a cause.
            Event::Close(Some(error @ (Error::Stalled | Error::InputLimit | Error::Overrun))) => {
                self.split().1.report(Failure {
                    activity: Activity::Transfer,
                    id: Some(id),
                    error,
                });
            }
            Event::Accept(accepted) => {
                id = accepted.id;
                self.split().1.give_to(id, owner);
            }
            _ => {}
        }
        let result = self.call_with_state(id, activity, lent, |handler, cx, state, bytes| {
            call_back(handler, cx, id, state, event, bytes)
        });
        // A connection goes to its listener's part. A wrapper can pass it to another, and then its
        // state says whose it is.
        if let (true, Activity::Accept, Some(Some(state))) =
            (H::NESTING > 0, activity, self.client.states.get(id.index as usize))
        {
            self.core.keys.set_owner(Key::of(id), H::owner_of(state, PartPath::ROOT));
        }
        if let Err(error) = result {
            self.fail(id, activity, error);
        }
    }

    pub(super) fn serve_raw_source(&mut self, id: Id, ready: Ready) {
        let (activity, owner) = (Activity::Ready, self.owner(id));
        self.address(owner);
        if let Err(error) =
            self.call(activity, Some(id), 0..0, |it, cx, _| it.on_ready(cx, id, ready))
        {
            let _ = self.split().1.deregister(id);
            self.report(owner, Failure { activity, id: Some(id), error });
        }
    }

    /// Closes what the selector cannot watch. Only a connection has an `on_close` to tell of that.
    pub(super) fn lose(&mut self, id: Id, error: Error) {
        let (owner, (_, mut cx)) = (self.owner(id), self.split());
        let is_listener = cx.core.find(id).is_ok_and(|record| !record.is_connection());
        let is_raw = cx.deregister(id).is_ok();
        if is_raw || (P::has_connections() && cx.abort(id, error).is_ok() && is_listener) {
            self.report(owner, Failure { activity: Activity::Select, id: Some(id), error });
        }
    }

    #[inline(always)]
    fn owner(&self, id: Id) -> PartPath {
        if H::NESTING > 0 { self.core.keys.owner(Key::of(id)) } else { PartPath::ROOT }
    }

    /// Runs a callback with a connection's state.
    #[inline(always)]
    fn call_with_state<R>(
        &mut self,
        id: Id,
        activity: Activity,
        lent: Range<usize>,
        callback: impl FnOnce(&mut H, &mut Context<H>, &mut Option<H::State>, &[u8]) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.core.table.turn.now = None;
        self.address(self.owner(id));
        let mut state = self.client.states.get_mut(id.index as usize).and_then(Option::take);
        let result = self.call(
            activity,
            Some(id),
            lent,
            #[inline(always)]
            |handler, cx, bytes| callback(handler, cx, &mut state, bytes),
        );
        // After a close the state is gone, and the slot may be another connection's.
        if let (Some(state), Some(slot)) = (state, self.client.states.get_mut(id.index as usize)) {
            *slot = Some(state);
        }
        result
    }

    /// A connection's callback has failed.
    #[cold]
    #[inline(never)]
    fn fail(&mut self, id: Id, activity: Activity, error: Error) {
        let Context { core, memory, .. } = &mut self.split().1;
        let _ = match error {
            // It serves every peer, and one of them must not end it for the others.
            _ if core.find(id).is_ok_and(|record| record.is_datagrams()) => Ok(()),
            // Output that a panic left half made is not to be trusted.
            Error::Panicked => core.abort(id, error, memory),
            // A client that is turned away has had no reply cut short.
            _ if activity == Activity::Accept => core.close(id, Some(error), memory),
            _ => core.break_off(id, error, memory),
        };
        self.report(self.core.control.routing.running, Failure { activity, id: Some(id), error });
    }
}

/// Calls the callback for an event.
#[inline(always)]
fn call_back<H: Handler>(
    handler: &mut H,
    cx: &mut Context<H>,
    id: Id,
    slot: &mut Option<H::State>,
    event: Event,
    bytes: &[u8],
) -> Result<(), Error> {
    match (event, slot.as_mut()) {
        (Event::Accept(accepted), _) => {
            handler.on_accept(cx, accepted).map(|state| *slot = Some(state))
        }
        (Event::Close(cause), _) => {
            if let Some(state) = slot.take() {
                handler.on_close(cx, id, state, cause);
            }
            Ok(())
        }
        (Event::Connect, Some(state)) => handler.on_connect(cx, id, state),
        (Event::Handshake, Some(state)) => handler.on_handshake(cx, id, state),
        #[cfg(feature = "names")]
        (Event::Resolve, Some(state)) => {
            let found = cx.core.addresses_found(Key::of(id));
            handler.on_resolve(cx, id, state, found.as_slice())
        }
        (Event::Readable, Some(state)) => handler.on_readable(cx, id, state),
        (Event::End(_), Some(state)) => handler.on_end(cx, id, state, bytes),
        #[cfg(feature = "std")]
        (Event::Exit(status), Some(state)) => {
            cx.close(id).and_then(|()| handler.on_exit(cx, id, state, status))
        }
        (Event::HangUp, Some(state)) => handler.on_hang_up(cx, id, state),
        (Event::Datagram(received), Some(state)) => {
            handler.on_datagram(cx, id, state, Datagram::new(bytes, received))
        }
        (Event::Writability(writable), Some(state)) => {
            handler.on_writability(cx, id, state, writable)
        }
        (Event::Drained, Some(state)) => handler.on_drained(cx, id, state),
        (Event::Idle(kind), Some(state)) => handler.on_idle(cx, id, state, kind),
        (_, None)
        | (Event::Again | Event::Input | Event::Read(_), _)
        | (Event::Fault(_) | Event::Unwatchable(_) | Event::Room, _) => Ok(()),
    }
}
