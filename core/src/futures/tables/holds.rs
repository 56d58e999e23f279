//! The futures' hold on the loop's streams, listeners and datagram sockets.
//!
//! All that is true of a socket is in the loop's own record, which stays while a future holds it.
//! Beside each record the executor keeps only who waits for it, and what that future has done.

use super::{Futures, Waiter};
use crate::base::error::Error;
use crate::base::id::{Id, Key};
use crate::base::slots::Slots;
use crate::futures::Executor;
use crate::futures::wake::Events;
use crate::handler::Context;

/// What a future waits for. Accepting is reading, and connecting is writing.
#[derive(Clone, Copy)]
pub(in crate::futures) enum Direction {
    Read,
    Write,
}

#[derive(Default)]
pub(in crate::futures) struct Hold {
    pub waiters: [Option<Waiter>; 2],
    pub role: Role,
    /// One half of a split stream is gone.
    is_half_dropped: bool,
    /// The last write was short, or had to wait.
    pub is_write_unfinished: bool,
    /// Its future knows that it has failed.
    pub is_told: bool,
    /// More futures wait for it, in the line of sharers.
    pub has_sharers: bool,
    /// Its input ended behind bytes that a lending read had left.
    pub has_incomplete_input: bool,
    /// A shutdown leaves it to its future.
    pub ends_itself: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::futures) enum Role {
    #[default]
    Opened,
    Accepted,
    /// The loop accepts before a future asks. With one client waiting here, the listener pauses.
    Listener(Option<Key>),
    /// A raw source: what it is watched for, and in which directions it has been found ready.
    Raw {
        interest: [bool; 2],
        ready: [bool; 2],
    },
    /// A raw source that the selector has refused. Its key is kept until its future lets go.
    Lost(Error),
}

impl Hold {
    /// What a read gives at the end of input.
    pub fn end_of_input(&mut self) -> Result<usize, Error> {
        if core::mem::take(&mut self.has_incomplete_input) { Err(Error::Incomplete) } else { Ok(0) }
    }
}

/// A hold for each of the loop's keys.
pub(in crate::futures) struct Holds(pub Slots<Hold>);

impl Holds {
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn of(&mut self, key: Key) -> &mut Hold {
        &mut self.0[key.index()]
    }

    /// Takes hold of something that the loop has just opened.
    pub fn begin(&mut self, cx: &mut Context<Executor>, id: Id, role: Role) {
        *self.of(Key::of(id)) = Hold { role, ..Hold::default() };
        if !matches!(role, Role::Raw { .. }) {
            cx.core.hold(id);
        }
    }

    /// The client that waits at a listener, if a future holds that listener.
    pub fn client_of(&mut self, listener: Key) -> Option<&mut Option<Key>> {
        match &mut self.0.get_mut(listener.index())?.role {
            Role::Listener(client) => Some(client),
            _ => None,
        }
    }

    /// The loop has closed the listeners, and has no callback for that.
    pub fn wake_listeners(&mut self, futures: &mut Futures) {
        for hold in self.0.iter_mut().filter(|hold| matches!(hold.role, Role::Listener(_))) {
            futures.wake(hold.waiters[Direction::Read as usize].take());
        }
    }

    /// Acts on the drop of a handle, or of one half of it, by a future that has ended with `failure`.
    pub fn release(
        &mut self,
        cx: &mut Context<Executor>,
        key: Key,
        events: Events,
        failure: Option<Error>,
    ) {
        let hold = self.of(key);
        let is_last = core::mem::replace(&mut hold.is_half_dropped, true)
            || events.contains(Events::DROP_BOTH);
        // To end with the shutdown is no failure, unless that comes in the middle of a write.
        let failure = failure.filter(|&it| it != Error::Shutdown || hold.is_write_unfinished);
        // Only the loop's end frees a record that is held.
        let Some(id) = cx.core.keys.ids.at(key.0) else { return };
        if let Role::Raw { .. } | Role::Lost(_) = hold.role {
            *hold = Hold::default();
            return cx.deregister(id).unwrap_or_else(|_| cx.core.keys.retire(key.0));
        }
        if is_last {
            hold.waiters = [None, None];
            cx.core.let_go(id);
        }
        // These fail only if the loop is closing it already.
        let _ = match failure.filter(|_| events.contains(Events::DROP_WRITER)) {
            // Output that a panic left half made is not to be trusted.
            _ if events.contains(Events::UNWIND) => cx.abort(id, Error::Panicked),
            Some(cause) => cx.core.break_off(id, cause, &mut cx.memory),
            None if is_last => cx.close(id),
            None if events.contains(Events::DROP_WRITER) => cx.end_output(id),
            None => cx.end_input(id),
        };
        if let Role::Listener(client) = hold.role {
            hold.role = Role::Opened;
            if let Some(client) = client {
                self.release(cx, client, Events::DROP_BOTH, Some(Error::Cancelled));
            }
        }
    }
}
