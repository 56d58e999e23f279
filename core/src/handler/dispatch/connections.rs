//! Visits each connection, and turns the events that its steps return into callbacks.

use super::{Dispatcher, Resources};
use crate::base::error::Error;
use crate::base::failure::{Activity, Failure};
use crate::base::id::{Id, Key};
use crate::base::part::PartPath;
use crate::base::time::Instant;
use crate::collections::lists::Place;
use crate::connection::event::{Datagram, Event};
use crate::connection::memory::Memory;
use crate::connection::step::Visit;
use crate::connection::transport::Transport;
use crate::handler::{Context, Handler};
use crate::reactor::client::Report;
use crate::reactor::keys::Ready;
use crate::reactor::supervisor::Supervisor;
use core::ops::{Deref, Range};

/// The most deadlines that one flush acts on.
const DEADLINES_A_FLUSH: usize = 256;
/// Callbacks that run in a flush can change connections again. After this many passes over them,
/// the rest waits for the next turn.
const PASSES: usize = 4;
/// The most blocked readers that one pass gives their turn at a connection.
const READERS_A_PASS: usize = 64;

/// # Visits
impl<H: Handler> Dispatcher<H> {
    /// Takes whatever is under `key` through its steps. `woken_by` is the connection that it was
    /// blocked on, if this is its turn there.
    #[inline(never)]
    pub(super) fn visit<P: Transport, L: Deref<Target: Supervisor>>(
        &mut self,
        resources: &mut Resources<H, P, L>,
        key: Key,
        mut visit: Visit,
        woken_by: Option<Key>,
    ) {
        let Some(id) = resources.core.keys.ids.at(key.0) else { return };
        while let Some(event) =
            resources.core.step(key, &mut visit, &mut Memory::new(&mut self.memory))
        {
            match event {
                Event::Again => {}
                Event::Input => self.read(resources, id, &mut visit, woken_by),
                event => {
                    self.tell(resources, id, event);
                    if !resources.core.keys.ids.is_live(id) {
                        break;
                    }
                }
            }
        }
        self.end_visit(resources);
    }

    /// Visits a key that the selector has found ready.
    #[inline(always)]
    pub(super) fn visit_ready<P: Transport, L: Deref<Target: Supervisor>>(
        &mut self,
        resources: &mut Resources<H, P, L>,
        id: Id,
        ready: Ready,
    ) {
        let (key, mut visit) = (Key::of(id), Visit::ready(ready));
        if resources.core.begin_with_input(key, &mut visit) {
            self.read(resources, id, &mut visit, None);
            if resources.core.end_after_input(key, &visit) {
                return self.end_visit(resources);
            }
        }
        self.visit(resources, key, visit, None);
    }

    /// What a visit has given back to the transport may be what another connection waits for.
    #[inline(always)]
    fn end_visit<P: Transport, L>(&mut self, resources: &mut Resources<H, P, L>) {
        while let Some(key) =
            resources.core.platform.next_unblocked(&mut Memory::new(&mut self.memory))
        {
            resources.core.table.schedule.mark_changed(key);
        }
    }

    /// Visits the connections whose deadlines have come at `now`, and then those that have changed.
    /// Returns the time, if the last thing that it did was to read the clock.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn flush_connections<P: Transport, L: Deref<Target: Supervisor>>(
        &mut self,
        resources: &mut Resources<H, P, L>,
        now: Instant,
    ) -> Option<Instant> {
        resources.core.table.turn.now = None;
        let mut is_reading_fresh = false;
        for _ in 0..DEADLINES_A_FLUSH {
            let Some(key) = resources.core.table.schedule.pop_due(now) else { break };
            self.visit(resources, key, Visit::deadline(now), None);
        }
        for _ in 0..PASSES {
            let changed = resources.core.table.schedule.changed_len();
            if changed == 0 {
                break;
            }
            for _ in 0..changed {
                let Some(key) = resources.core.table.schedule.pop_changed() else { break };
                is_reading_fresh = resources.core.table.turn.now.is_none();
                if resources.core.flush_steady(key, &mut Memory::new(&mut self.memory)) {
                    self.end_visit(resources);
                } else {
                    is_reading_fresh = false;
                    self.visit(resources, key, Visit::FLUSH, None);
                }
            }
        }
        // Only now, so that replies to established connections leave before the costly work.
        while resources.core.platform.is_behind()
            && let Some(key) = resources.core.platform.catch_up(&mut Memory::new(&mut self.memory))
        {
            (resources.core.table.turn.now, is_reading_fresh) = (None, false);
            self.visit(resources, key, Visit::FLUSH, None);
        }
        resources.core.table.turn.now.filter(|_| is_reading_fresh)
    }

    /// Gives the readers that are blocked on `target` their turns, until it has no room again.
    fn wake_blocked_readers<P: Transport, L: Deref<Target: Supervisor>>(
        &mut self,
        resources: &mut Resources<H, P, L>,
        target: Key,
    ) {
        for _ in 0..READERS_A_PASS {
            let Some(reader) = resources.core.table.unblock_first(target) else { return };
            self.visit(resources, reader, Visit::UNBLOCKED, Some(target));
            if !resources.core.table.is_owed_a_wake(target) {
                return;
            }
        }
    }

    /// Gives each connection a last look and a last flush, then aborts whatever is still open.
    pub(super) fn end_connections<P: Transport, L: Deref<Target: Supervisor>>(
        &mut self,
        resources: &mut Resources<H, P, L>,
        report: &mut Report,
    ) {
        resources.core.close_listeners(&mut Memory::new(&mut self.memory));
        let keys = (0..resources.core.keys.ids.reach()).map(Key);
        for key in keys.clone() {
            let now = resources.core.platform.now();
            resources.core.table.turn.now = Some(now);
            self.visit(resources, key, Visit::deadline(now), None);
        }
        self.flush_connections(resources, Instant::ZERO);
        for key in keys {
            if let Some(id) =
                resources.core.keys.ids.at(key.0).filter(|&id| resources.core.find(id).is_ok())
                && let Some(event) = resources.core.cut_off(key, &mut Memory::new(&mut self.memory))
            {
                self.tell(resources, id, event);
            }
        }
        (report.connections_cut, report.bytes_cut) = resources.core.take_cuts();
    }

    /// Closes a connection or a listener that the selector cannot watch.
    pub(super) fn lose_connection<P: Transport, L: Deref<Target: Supervisor>>(
        &mut self,
        resources: &mut Resources<H, P, L>,
        id: Id,
        error: Error,
    ) {
        let is_listener = resources.core.find(id).is_ok_and(|record| !record.is_connection());
        let owner = resources.core.keys.owner(Key::of(id));
        let (mut callbacks, mut cx) = self.split(resources);
        if cx.abort(id, error).is_ok() && is_listener {
            callbacks.report(
                &mut cx,
                owner,
                Failure { activity: Activity::Select, id: Some(id), error },
            );
        }
    }
}

/// # Callbacks
impl<H: Handler> Dispatcher<H> {
    /// Fetches input once, and tells the handler what that has found.
    #[inline(always)]
    fn read<P: Transport, L: Deref<Target: Supervisor>>(
        &mut self,
        resources: &mut Resources<H, P, L>,
        id: Id,
        visit: &mut Visit,
        woken_by: Option<Key>,
    ) {
        let memory = &mut Memory::new(&mut self.memory);
        match resources.core.next_input(Key::of(id), visit, memory) {
            Some(Event::Read(bytes)) => self.offer(resources, id, bytes, woken_by),
            Some(event) => self.tell(resources, id, event),
            None => {}
        }
    }

    /// Calls `on_read` for as long as it takes bytes.
    #[inline(always)]
    fn offer<P: Transport, L: Deref<Target: Supervisor>>(
        &mut self,
        resources: &mut Resources<H, P, L>,
        id: Id,
        bytes: Range<usize>,
        woken_by: Option<Key>,
    ) {
        let (key, mut taken, mut refused_by) = (Key::of(id), 0, None);
        loop {
            resources.core.table.turn.refused_by = None;
            let result = self.call(
                resources,
                id,
                Activity::Read,
                bytes.start + taken..bytes.end,
                #[inline(always)]
                |handler, cx, state, bytes| {
                    let Some(state) = state else { return Ok(0) };
                    match handler.on_read(cx, id, state, bytes) {
                        Ok(taken) if taken > bytes.len() => Err(Error::InvalidArgument),
                        // Unless the handler has a reason to expect room later, the frame would run
                        // again with each byte that arrives.
                        Err(Error::Untaken) => {
                            cx.core.table.will_offer_again(key).then_some(0).ok_or(Error::Full)
                        }
                        result => result,
                    }
                },
            );
            refused_by = resources.core.table.turn.refused_by.or(refused_by);
            let count =
                result.unwrap_or_else(|error| self.fail(resources, id, Activity::Read, error));
            taken += count;
            if taken == bytes.len()
                || count == 0
                || !resources.core.table.record(key).takes_offers()
            {
                break;
            }
        }
        // A reader whose turn came and brought it nothing has not had its turn.
        let place = if taken == 0 && refused_by == woken_by { Place::First } else { Place::Last };
        let refused_by = refused_by.map(|target| (target, place));
        resources.core.finish_offer(
            key,
            bytes,
            taken,
            refused_by,
            &mut Memory::new(&mut self.memory),
        );
    }

    /// Acts on any other event.
    #[inline(never)]
    fn tell<P: Transport, L: Deref<Target: Supervisor>>(
        &mut self,
        resources: &mut Resources<H, P, L>,
        mut id: Id,
        event: Event,
    ) {
        let (activity, lent) = event.activity_and_bytes();
        let owner =
            if H::NESTING > 0 { resources.core.keys.owner(Key::of(id)) } else { PartPath::ROOT };
        match event {
            Event::Room => return self.wake_blocked_readers(resources, Key::of(id)),
            Event::Unwatchable(error) => return self.lose_connection(resources, id, error),
            Event::Fault(error) => {
                return self.report_to(resources, owner, Failure { activity, id: Some(id), error });
            }
            // The loop itself decided on these, and a handler need not look at a cause.
            Event::Close(Some(error @ (Error::Stalled | Error::InputLimit | Error::Overrun))) => {
                self.split(resources).1.report(Failure {
                    activity: Activity::Transfer,
                    id: Some(id),
                    error,
                });
            }
            Event::Accept(accepted) => {
                id = accepted.id;
                self.split(resources).1.give_to(id, owner);
            }
            _ => {}
        }
        let result = self.call(resources, id, activity, lent, |handler, cx, state, bytes| {
            call_back(handler, cx, id, state, event, bytes).map(|()| 0)
        });
        // A connection goes to its listener's part. A wrapper can pass it to another, and then its
        // state says whose it is.
        if let (true, Activity::Accept, Some(Some(state))) =
            (H::NESTING > 0, activity, self.states.get(id.index as usize))
        {
            resources.core.keys.set_owner(Key::of(id), H::owner_of(state, PartPath::ROOT));
        }
        if let Err(error) = result {
            self.fail(resources, id, activity, error);
        }
    }

    /// Runs a callback with a connection's state and a range of the transport's bytes.
    #[inline(always)]
    fn call<P: Transport, L: Deref<Target: Supervisor>>(
        &mut self,
        resources: &mut Resources<H, P, L>,
        id: Id,
        activity: Activity,
        lent: Range<usize>,
        callback: impl FnOnce(
            &mut H,
            &mut Context<H>,
            &mut Option<H::State>,
            &[u8],
        ) -> Result<usize, Error>,
    ) -> Result<usize, Error> {
        resources.core.table.turn.now = None;
        let mut state = self.states.get_mut(id.index as usize).and_then(Option::take);
        let (callbacks, mut cx, bytes) = self.lend(resources, lent);
        let owner = cx.core.keys.owner(Key::of(id));
        callbacks.address(&mut cx, owner);
        let result = callbacks.supervisor.guard(
            activity,
            Some(id),
            #[inline(always)]
            || callback(callbacks.handler, &mut cx, &mut state, bytes),
        );
        // After a close the state is gone, and the slot may be another connection's.
        if let (Some(state), Some(slot)) = (state, self.states.get_mut(id.index as usize)) {
            *slot = Some(state);
        }
        result
    }

    /// A connection's callback has failed, and so has taken no bytes.
    #[cold]
    #[inline(never)]
    fn fail<P: Transport, L: Deref<Target: Supervisor>>(
        &mut self,
        resources: &mut Resources<H, P, L>,
        id: Id,
        activity: Activity,
        error: Error,
    ) -> usize {
        let (core, memory) = (&mut resources.core, &mut Memory::new(&mut self.memory));
        let core: &mut crate::connection::Core = core;
        let _ = match error {
            // It serves every peer, and one of them must not end it for the others.
            _ if core.find(id).is_ok_and(|record| record.is_datagrams()) => Ok(()),
            // Output that a panic left half made is not to be trusted.
            Error::Panicked => core.abort(id, error, memory),
            // A client that is turned away has had no reply cut short.
            _ if activity == Activity::Accept => core.close(id, Some(error), memory),
            _ => core.break_off(id, error, memory),
        };
        let part = core.control.routing.running;
        self.report_to(resources, part, Failure { activity, id: Some(id), error });
        0
    }

    #[cold]
    pub(super) fn report_to<P: Transport, L: Deref<Target: Supervisor>>(
        &mut self,
        resources: &mut Resources<H, P, L>,
        part: PartPath,
        failure: Failure,
    ) {
        let (mut callbacks, mut cx) = self.split(resources);
        callbacks.report(&mut cx, part, failure);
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
