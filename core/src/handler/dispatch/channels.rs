//! Takes each channel through its steps, and turns the events that they return into callbacks.

use super::{Callbacks, call};
use crate::base::error::Error;
use crate::base::failure::{Activity, Failure};
use crate::base::id::{Id, Key};
use crate::base::part::PartPath;
use crate::base::time::Instant;
use crate::base::used;
use crate::channel::event::{Accepted, Event};
use crate::channel::stream::Trigger;
use crate::channel::table::Slot;
use crate::channel::{Arrival, ChannelSet, Look};
use crate::handler::{Context, Handler, Io};
use crate::reactor::agenda::Agenda;
use crate::reactor::client::Report;
use crate::reactor::keys::Ready;
use crate::reactor::supervisor::Supervisor;

/// The most reads, accepts or datagrams that one key gets in a turn.
const READS_A_TURN: usize = 16;
/// The most deadlines that one flush acts on.
const DEADLINES_A_FLUSH: usize = 256;
/// Callbacks that run in a flush can change connections again. After this many passes over them,
/// the rest waits for the next turn.
const PASSES: usize = 4;
/// The most blocked readers that one pass gives their turn at a connection.
const READERS_A_PASS: usize = 64;
/// For a slot whose transport was not asked what is ready, so that none of its timeouts is judged.
const NOT_PROBED: Instant = Instant::ZERO;

pub(super) struct ChannelDispatcher<'a, H: Handler, L: ?Sized> {
    pub callbacks: Callbacks<'a, H, L>,
    pub agenda: &'a mut Agenda<H::Task, H::Timer>,
    pub channels: ChannelSet<'a>,
    pub states: &'a mut [Option<H::State>],
}

/// # Ready keys
impl<H: Handler, L: Supervisor + ?Sized> ChannelDispatcher<'_, H, L> {
    #[inline]
    pub fn serve(&mut self, id: Id, ready: Ready) {
        match self.channels.find(id) {
            Ok(Slot::Stream(_)) => self.serve_stream(id, ready),
            Ok(Slot::Listener(_)) => self.accept(id),
            Ok(Slot::Datagrams(_)) => self.serve_datagrams(id, ready),
            _ => {}
        }
        self.channels.grant_buffers();
    }

    /// The end of its connect, then writing, then reading.
    #[inline]
    fn serve_stream(&mut self, id: Id, ready: Ready) {
        let key = Key::of(id);
        self.finish_connect(id);
        if ready.is_writable() && self.channels.stream(key).on_writable() {
            self.settle(id, NOT_PROBED);
            if self.channels.find(id).is_err() {
                return;
            }
        }
        if ready.is_readable() || self.channels.stream(key).is_failing() {
            self.read(id, Trigger::Readable);
        }
        self.channels.schedule().mark_changed(key);
    }

    fn read(&mut self, id: Id, trigger: Trigger) {
        for _ in 0..READS_A_TURN {
            let found = self.channels.stream(Key::of(id)).read(trigger);
            if !found.is_some_and(|found| self.deliver_input(id, found, None)) {
                return;
            }
        }
    }

    fn accept(&mut self, listener: Id) {
        for _ in 0..READS_A_TURN {
            match self.channels.accept(listener) {
                Arrival::Accepted(accepted) => self.admit(accepted),
                Arrival::Lost => {}
                Arrival::Failed(error) => {
                    return self.report(self.owner(listener), Activity::Receive, listener, error);
                }
                Arrival::None => return,
            }
        }
    }

    /// A connection goes to its listener's part. A wrapper can pass it to another, and then its
    /// state says whose it is.
    #[inline]
    fn admit(&mut self, accepted: Accepted) {
        let key = Key::of(accepted.id);
        if H::NESTING > 0 {
            let owner = self.owner(accepted.listener);
            self.channels.registry().keys.set_owner(key, owner);
        }
        self.deliver(accepted.id, Event::Accept(accepted));
        if let Some(Some(state)) = self.states.get(key.index()).filter(|_| H::NESTING > 0) {
            self.channels.registry().keys.set_owner(key, H::owner_of(state, PartPath::ROOT));
        }
    }

    fn serve_datagrams(&mut self, id: Id, ready: Ready) {
        if !used::DATAGRAMS.is_set() {
            return;
        }
        let key = Key::of(id);
        self.channels.schedule().mark_changed(key);
        if ready.is_writable() {
            self.channels.unjam_datagrams(key);
            self.settle(id, NOT_PROBED);
        }
        #[cfg(feature = "futures")]
        if ready.is_readable()
            && let Some(is_untold) = self.channels.announce_datagrams(key)
        {
            if is_untold {
                self.deliver(id, Event::Readable);
            }
            return;
        }
        for _ in 0..READS_A_TURN {
            match ready.is_readable().then(|| self.channels.receive(key)).flatten() {
                Some(Ok(received)) => _ = self.deliver(id, Event::Datagram(received)),
                Some(Err(error)) => self.report(self.owner(id), Activity::Receive, id, error),
                None => return,
            }
        }
    }

    /// Closes a channel that the selector cannot watch.
    pub fn lose(&mut self, id: Id, error: Error) {
        let is_listener = matches!(self.channels.find(id), Ok(Slot::Listener(_)));
        let owner = self.owner(id);
        if self.channels.abort(id, error).is_ok() && is_listener {
            self.report(owner, Activity::Select, id, error);
        }
    }
}

/// # The flush
impl<H: Handler, L: Supervisor + ?Sized> ChannelDispatcher<'_, H, L> {
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn flush(&mut self, now: Instant) {
        for _ in 0..DEADLINES_A_FLUSH {
            let Some(key) = self.channels.schedule().pop_due(now) else { break };
            if let Some(id) = self.channels.keys().ids.at(key.0) {
                self.probe(id, now);
                self.settle(id, now);
            }
        }
        self.settle_changed();
        // Only now, so that replies to established connections leave before the costly work.
        while let Some(key) = self.channels.next_waiting_handshake() {
            let id = self.channels.keys().ids.at(key.0);
            if let Some(id) = id.filter(|&id| matches!(self.channels.find(id), Ok(Slot::Stream(_))))
            {
                self.finish_connect(id);
                self.channels.schedule().mark_changed(key);
            }
        }
    }

    #[inline]
    fn settle_changed(&mut self) {
        for _ in 0..PASSES {
            for _ in 0..self.channels.schedule().changed_len() {
                let key = self.channels.schedule().pop_changed();
                if let Some(id) = key.and_then(|key| self.channels.keys().ids.at(key.0)) {
                    self.settle(id, NOT_PROBED);
                }
            }
        }
    }

    /// Looks at what has arrived and left, before a timeout is judged. A slow task may have held
    /// the loop since the select, while a peer that is about to be called idle kept sending.
    fn probe(&mut self, id: Id, now: Instant) {
        match self.channels.find(id) {
            Ok(Slot::Stream(_)) => self.probe_stream(id, now),
            Ok(Slot::Datagrams(_)) => self.serve_datagrams(id, Ready::READ),
            _ => {}
        }
    }

    fn probe_stream(&mut self, id: Id, now: Instant) {
        // An address may have had its share of the time.
        #[cfg(feature = "names")]
        if self.channels.is_dialing(Key::of(id)) {
            return self.finish_connect(id);
        }
        let Some(trigger) = self.channels.stream(Key::of(id)).probe(now) else { return };
        self.finish_connect(id);
        self.read(id, trigger);
    }

    #[inline]
    fn finish_connect(&mut self, id: Id) {
        if let Some(event) = self.channels.finish_connect(Key::of(id)) {
            self.deliver(id, event);
        }
    }

    /// Brings a slot in line with its state: sends, runs the callbacks that are owed, and then
    /// either waits for its next event or frees it.
    fn settle(&mut self, id: Id, probed_at: Instant) {
        let key = Key::of(id);
        match self.channels.find(id) {
            Ok(Slot::Stream(_)) => self.flush_stream(id),
            Ok(_) => {}
            Err(_) => return,
        }
        match self.channels.settle(key, probed_at) {
            Some(outlook) => {
                if let Err(error) = self.channels.watch(key, &outlook) {
                    self.lose(id, error);
                } else if let Some(event) = outlook.event {
                    self.channels.schedule().mark_changed(key);
                    self.deliver(id, event);
                } else if self.is_owed_a_wake(id) {
                    self.wake_blocked_readers(id);
                }
            }
            None => self.remove(id),
        }
        self.channels.grant_buffers();
    }

    #[inline]
    fn flush_stream(&mut self, id: Id) {
        let key = Key::of(id);
        if let Some(event) = self.channels.stream(key).announce_unwritable() {
            self.deliver(id, event);
        }
        let (has_turned_writable, event) = self.channels.stream(key).send();
        if let Some(event) = event {
            self.deliver(id, event);
        }
        if has_turned_writable && self.channels.has_blocked(key) {
            self.wake_blocked_readers(id);
        }
        if let Some(found) = self.channels.stream(key).reoffer() {
            self.channels.schedule().mark_changed(key);
            self.deliver_input(id, found, None);
        }
    }

    /// Whether readers are still blocked on a connection that has room.
    #[inline]
    fn is_owed_a_wake(&self, id: Id) -> bool {
        self.channels.has_blocked(Key::of(id)) && self.channels.find(id).is_ok_and(Slot::has_room)
    }

    /// Gives the readers that are blocked on `target` their turns, until it has no room again.
    fn wake_blocked_readers(&mut self, target: Id) {
        let target_key = Key::of(target);
        self.channels.schedule().mark_changed(target_key);
        for _ in 0..READERS_A_PASS {
            let Some(key) = self.channels.unblock_first(target_key) else { return };
            self.channels.schedule().mark_changed(key);
            if let Some(reader) = self.channels.keys().ids.at(key.0)
                && let Some(found) = self.channels.stream(key).reoffer()
            {
                self.deliver_input(reader, found, Some(target_key));
            }
            if !self.is_owed_a_wake(target) {
                return;
            }
        }
    }

    /// Frees the slot, then runs the close callback, which can use it again.
    fn remove(&mut self, id: Id) {
        let cause = self.channels.remove(id);
        // The loop itself decided on these, and a handler need not look at a cause.
        if let Some(error @ (Error::Stalled | Error::InputLimit | Error::Overrun)) = cause {
            let io = Io::Channels(self.channels.reborrow(), self.states);
            let failure = Failure { activity: Activity::Transfer, id: Some(id), error };
            Context::<H>::new(self.agenda, io).report(failure);
        }
        self.deliver(id, Event::Close(cause));
    }

    /// Gives the last output one more flush, then aborts whatever is still open.
    pub fn terminate(&mut self, report: &mut Report) {
        self.channels.close_listeners();
        self.channels.close_quiet(Look::Last);
        self.flush(Instant::ZERO);
        let mut from = 0;
        while let Some(id) = self.channels.next_connection(from) {
            from = id.index + 1;
            self.channels.cut_unless_delivered(id);
            self.remove(id);
        }
        (report.connections_cut, report.bytes_cut) = self.channels.take_cuts();
    }
}

/// # Callbacks
impl<H: Handler, L: Supervisor + ?Sized> ChannelDispatcher<'_, H, L> {
    /// Runs the callback for an event. Returns how many bytes of a read it took.
    pub(super) fn deliver(&mut self, id: Id, event: Event) -> usize {
        let (activity, lent) = event.activity_and_bytes();
        let mut state = self.states.get_mut(id.index as usize).and_then(Option::take);
        let (bytes, channels) = self.channels.lend(lent);
        let owner = channels.keys().owner(Key::of(id));
        let cx = &mut Context::new(self.agenda, Io::Channels(channels, self.states));
        self.callbacks.address(cx, owner);
        let handler = &mut *self.callbacks.handler;
        let result = (self.callbacks.supervisor)
            .guard(activity, Some(id), || call(handler, cx, id, &mut state, event, bytes));
        // After a close the state is gone, and the slot may be another connection's.
        if let (Some(state), Some(slot)) = (state, self.states.get_mut(id.index as usize)) {
            *slot = Some(state);
        }
        result.unwrap_or_else(|error| {
            let _ = match (self.channels.find(id), error) {
                // It serves every peer, and one of them must not end it for the others.
                (Ok(Slot::Datagrams(_)), _) => Ok(()),
                // Output that a panic left half made is not to be trusted.
                (_, Error::Panicked) => self.channels.abort(id, error),
                // A client that is turned away has had no reply cut short.
                _ if activity == Activity::Accept => self.channels.close(id, Some(error)),
                _ => self.channels.break_off(id, error),
            };
            self.report(self.agenda.control.routing.running, activity, id, error);
            0
        })
    }

    #[inline]
    pub(super) fn owner(&self, id: Id) -> PartPath {
        if H::NESTING > 0 { self.channels.keys().owner(Key::of(id)) } else { PartPath::ROOT }
    }

    #[cold]
    pub(super) fn report(&mut self, part: PartPath, activity: Activity, id: Id, error: Error) {
        let io = Io::Channels(self.channels.reborrow(), self.states);
        let failure = Failure { activity, id: Some(id), error };
        self.callbacks.report(&mut Context::new(self.agenda, io), part, failure);
    }
}
