//! Which connections a turn visits, and in what order.

use super::Dispatcher;
use crate::base::id::{Id, Key};
use crate::base::time::Instant;
use crate::connection::event::Event;
use crate::connection::step::Visit;
use crate::connection::transport::Transport;
use crate::handler::Handler;
use crate::inbox::any::AnyInbox;
use crate::reactor::keys::Ready;
use crate::reactor::supervisor::Supervisor;
use crate::reactor::turn::Reactor;
use core::ops::Deref;

/// The most deadlines that one flush acts on.
const DEADLINES_A_FLUSH: usize = 256;
/// Callbacks that run in a flush can change connections again. After this many passes over them,
/// the rest waits for the next turn.
const PASSES: usize = 4;
/// The most blocked readers that one pass gives their turn at a connection.
const READERS_A_PASS: usize = 64;

impl<H, P, L> Reactor<Dispatcher<H, P, L>>
where
    H: Handler,
    P: Transport,
    L: Deref<Target: AnyInbox<Task = H::Task> + Supervisor>,
{
    /// Serves a key that the selector has found ready. One that is only readable, and whose handler
    /// is listening, has nothing to settle before it is read.
    #[inline(always)]
    pub(super) fn serve_connection(&mut self, id: Id, ready: Ready) {
        let (key, mut visit) = (Key::of(id), Visit::READABLE);
        if ready != Ready::READ || !self.core.table.record(key).is_listening() {
            return self.visit(key, Visit::ready(ready));
        }
        self.read(id, &mut visit, None);
        if visit.seeks_input(self.core.table.record(key)) {
            return self.visit(key, visit);
        }
        self.core.table.schedule.mark_changed(key);
        self.end_visit();
    }

    /// Visits the connections whose deadlines have come at `now`, and then those that have changed.
    /// Returns the time, if the last thing that it did was to read the clock.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn flush_connections(&mut self, now: Instant) -> Option<Instant> {
        self.core.table.turn.now = None;
        for _ in 0..DEADLINES_A_FLUSH {
            let Some(key) = self.core.table.schedule.pop_due(now) else { break };
            self.visit(key, Visit::deadline(now));
        }
        let mut reading = None;
        for _ in 0..PASSES {
            let changed = self.core.table.schedule.changed_len();
            if changed == 0 {
                break;
            }
            for _ in 0..changed {
                let Some(key) = self.core.table.schedule.pop_changed() else { break };
                reading = self.flush_connection(key);
            }
        }
        // Only now, so that replies to established connections leave before the costly work.
        while self.core.platform.is_behind()
            && let (core, memory) = &mut self.engine()
            && let Some(key) = core.platform.catch_up(memory)
        {
            (self.core.table.turn.now, reading) = (None, None);
            self.visit(key, Visit::FLUSH);
        }
        reading
    }

    /// Returns the time, if it ended by reading the clock.
    #[inline(always)]
    fn flush_connection(&mut self, key: Key) -> Option<Instant> {
        let (core, memory) = &mut self.engine();
        let had_reading = core.table.turn.now.is_some();
        if core.send_reply(key, memory) {
            self.end_visit();
            self.core.table.turn.now.filter(|_| !had_reading)
        } else {
            self.visit(key, Visit::FLUSH);
            None
        }
    }

    /// Takes whatever is under `key` through its steps.
    #[inline(never)]
    fn visit(&mut self, key: Key, mut visit: Visit) {
        let Some(id) = self.core.keys.ids.at(key.0) else { return };
        while let (core, memory) = &mut self.engine()
            && let Some(event) = core.step(key, &mut visit, memory)
        {
            match event {
                Event::Again => {}
                Event::Input => self.read(id, &mut visit, None),
                Event::Room => self.wake_blocked_readers(key),
                event => self.tell(id, event),
            }
            if !self.core.keys.ids.is_live(id) {
                break;
            }
        }
        self.end_visit();
    }

    /// What a visit has given back to the transport may be what another connection waits for.
    #[inline(always)]
    fn end_visit(&mut self) {
        while let (core, memory) = &mut self.engine()
            && let Some(key) = core.platform.next_unblocked(memory)
        {
            core.table.schedule.mark_changed(key);
        }
    }

    /// Gives the readers that are blocked on `target` one read each, until it has no room again.
    fn wake_blocked_readers(&mut self, target: Key) {
        for _ in 0..READERS_A_PASS {
            let Some(reader) = self.core.table.unblock_first(target) else { return };
            if let Some(id) = self.core.keys.ids.at(reader.0) {
                self.read(id, &mut { Visit::FLUSH }, Some(target));
            }
            self.end_visit();
            if !self.core.table.is_owed_a_wake(target) {
                return;
            }
        }
    }

    /// Gives each connection a last look and a last flush, then aborts whatever is still open.
    pub(super) fn end_connections(&mut self) {
        let (core, memory) = &mut self.engine();
        core.close_listeners(memory);
        let keys = (0..self.core.keys.ids.reach()).map(Key);
        for key in keys.clone() {
            let now = self.core.platform.now();
            self.core.table.turn.now = Some(now);
            self.visit(key, Visit::deadline(now));
        }
        self.flush_connections(Instant::ZERO);
        for key in keys {
            let (core, memory) = &mut self.engine();
            if let Some(id) = core.keys.ids.at(key.0).filter(|&id| core.find(id).is_ok())
                && let Some(event) = core.cut_off(key, memory)
            {
                self.tell(id, event);
            }
        }
    }
}
